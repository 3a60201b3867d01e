"""The flame graph's page, as a browser draws it."""

import html
import json
import os
import re
from collections import Counter

from support.hosted import tool
from test_stack_exports import folded

# Gives what is drawn after each of some actions.
PROBE = """<script>
const box = text => [...$('graph').children].find(box => box.textContent == text);
const drawn = () => [...$('graph').children].map(box => (box.onmouseenter(), {
  text: box.textContent, status: $('status').textContent, colour: box.style.background,
  depth: parseInt(box.style.top) / 18, width: parseFloat(box.style.width) }));
const views = [%s].map(act => (act(), { boxes: drawn(), title: $('title').textContent,
  matched: $('matched').textContent, images: document.images.length }));
document.body.appendChild(document.createElement('pre')).textContent = JSON.stringify(views);
</script>"""


def views(tmp_path, page, *actions):
    path = tmp_path / "flames.html"
    path.write_text(page + PROBE % ", ".join(f"() => {{ {action} }}" for action in actions))
    dom = tool("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
               "--disable-background-networking", "--disable-component-update", "--disable-sync",
               *(["--no-sandbox"] if os.geteuid() == 0 else []), "--window-size=1400,900",
               f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", path.as_uri())
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.S)[1]))


def statuses(view, depth=None):
    return {box["status"].rpartition(": ")[0]: box["status"].rpartition(": ")[2]
            for box in view["boxes"] if depth in (None, box["depth"])}


def test_it_searches_zooms_and_keeps_names_as_text(auxflow, traced, tmp_path):
    name = "</script><img src=x>;\"\\"
    program = traced("counts.c", "x86_64", "-O0", "-DRENAMED")
    tool("x86_64-linux-gnu-objcopy", "--redefine-sym", f"rare={name}", program.code)
    stacks = folded(auxflow, *program.capture())
    assert name.replace(";", ":") in {stack[-1] for stack in stacks}
    page = auxflow("export", "flamegraph", *program.capture(), "--title", name).stdout
    (view,) = views(tmp_path, page, """box('handle').click(); $('search').value = 'rebuild';
        $('search').dispatchEvent(new Event('input'))""")
    inside = {frame: sum(weight for stack, weight in stacks.items() if frame in stack)
              for frame in ("counts", "handle", "rebuild")}
    assert statuses(view)["handle"].startswith(f"{inside['handle']:,} instructions")
    assert [box["width"] for box in view["boxes"] if box["text"] == "handle"] == [100]
    assert view["matched"] == f"Matched: {inside['rebuild'] / inside['counts']:.2%}"
    assert name in statuses(view) and (view["title"], view["images"]) == (name, 0)


def test_inverted_it_starts_with_each_functions_own_weight(auxflow, traced, tmp_path):
    capture = traced("store.c", "x86_64", "-O2", "-g").capture()
    page = auxflow("export", "flamegraph", *capture, "--inverted").stdout
    inlined, plain = views(tmp_path, page, "", "$('inlined').click()")
    for view, options, name, origin in [(inlined, (), "bucket_of", "inlined"),
                                        (plain, ("--no-inline",), "handle", "program")]:
        own = Counter()
        for stack, weight in folded(auxflow, *capture, *options).items():
            own[stack[-1].removesuffix("_[i]")] += weight
        assert re.fullmatch(rf"{own[name]:,} instructions, .* \({origin}\)",
                            statuses(view, 1)[name])
    assert "(library)" in statuses(plain)["snprintf"] and "find" not in statuses(plain)
    assert "find" in statuses(inlined, 2)


def test_a_narrow_frame_shows_the_end_of_its_name(auxflow, traced, tmp_path):
    page = auxflow("export", "flamegraph", *traced("counts.c", "x86_64", "-O0", "-g").capture())
    names = ["std::__detail::_Map_base<int, std::pair<int, int> >::operator[]",
             "<alloc::vec::Vec<T> as core::ops::Drop>::drop", "github.com/a/b.(*T).Run",
             "libc.so.6+0x1234"]
    (view,) = views(tmp_path, page.stdout, f"""$('title').textContent =
        {json.dumps(names)}.map((text, i) => fitted({{ text }}, [22, 10, 11, 12][i]))""")
    assert view["title"] == "_Map_base::operator[],Vec::drop,b.(*T).Run,libc…+0x1234"


def test_a_diff_is_coloured_by_the_change(auxflow, traced, tmp_path):
    captures = [traced("store.c", "x86_64", "-O2", "-g", *flags).capture()
                for flags in ((), ("-DSHORT_HASH",))]
    page = auxflow("diff", *captures[0], *captures[1], "--flamegraph").stdout
    (view,) = views(tmp_path, page, "")
    for name, sign in ("get", 1), ("put", -1), ("snprintf", 0):
        before, after = (sum(weight for stack, weight in folded(auxflow, *capture).items()
                             if {name, f"{name}_[i]"} & set(stack)) for capture in captures)
        (box,) = (box for box in view["boxes"] if box["status"].startswith(f"{name}: "))
        red, _, blue = map(int, re.findall(r"\d+", box["colour"]))
        assert (red > blue) - (red < blue) == sign
        assert not sign or f"{before:,} → {after:,} instructions" in box["status"]
