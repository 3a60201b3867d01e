/* Indirect-heavy C++: trees of virtual nodes and std::function callbacks, built and thrown away. */
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench.h"

namespace
{

constexpr unsigned evaluations_per_million = 1370;
constexpr unsigned forest_size = 200;
constexpr unsigned tree_depth = 6;

struct Node {
	virtual ~Node() = default;
	virtual uint32_t evaluate(uint32_t input) const = 0;
	virtual const char *kind() const = 0;
	virtual void visit(const std::function<void(const Node &)> &visitor) const
	{
		visitor(*this);
	}
};

using Tree = std::unique_ptr<Node>;

Tree grow(unsigned depth);

struct Constant : Node {
	uint32_t value = random_bits();

	uint32_t evaluate(uint32_t) const override
	{
		return value;
	}
	const char *kind() const override
	{
		return "constant";
	}
};

template <unsigned Shift> struct Input : Node {
	uint32_t evaluate(uint32_t input) const override
	{
		return input >> Shift;
	}
	const char *kind() const override
	{
		return "input";
	}
};

struct Pair : Node {
	Tree left, right;

	explicit Pair(unsigned depth) : left(grow(depth - 1)), right(grow(depth - 1))
	{
	}
	void visit(const std::function<void(const Node &)> &visitor) const override
	{
		left->visit(visitor);
		visitor(*this);
		right->visit(visitor);
	}
};

template <typename Operator> struct Arithmetic : Pair {
	using Pair::Pair;

	uint32_t evaluate(uint32_t input) const override
	{
		uint32_t first = left->evaluate(input);
		return Operator()(first, right->evaluate(input));
	}
	const char *kind() const override
	{
		return "arithmetic";
	}
};

struct Choice : Pair {
	using Pair::Pair;
	std::function<bool(uint32_t)> test = [bit = random_below(32)](uint32_t input) {
		return input >> bit & 1;
	};

	uint32_t evaluate(uint32_t input) const override
	{
		return (test(input) ? left : right)->evaluate(input * 3 + 1);
	}
	const char *kind() const override
	{
		return "choice";
	}
};

struct Composition : Pair {
	using Pair::Pair;

	uint32_t evaluate(uint32_t input) const override
	{
		return left->evaluate(right->evaluate(input));
	}
	const char *kind() const override
	{
		return "composition";
	}
};

Tree grow(unsigned depth)
{
	switch (depth ? random_below(14) : random_below(3)) {
	case 0:
		return std::make_unique<Constant>();
	case 1:
		return std::make_unique<Input<0>>();
	case 2:
		return std::make_unique<Input<9>>();
	case 3:
	case 4:
		return std::make_unique<Arithmetic<std::plus<>>>(depth);
	case 5:
		return std::make_unique<Arithmetic<std::minus<>>>(depth);
	case 6:
		return std::make_unique<Arithmetic<std::multiplies<>>>(depth);
	case 7:
	case 8:
		return std::make_unique<Arithmetic<std::bit_xor<>>>(depth);
	case 9:
	case 10:
		return std::make_unique<Composition>(depth);
	default:
		return std::make_unique<Choice>(depth);
	}
}

} // namespace

int main(int argc, char **argv)
{
	std::vector<Tree> forest(forest_size);
	std::map<std::string, uint64_t> census;
	uint64_t checksum = 0;
	for (uint64_t left = size_argument(argc, argv) * evaluations_per_million; left; left--) {
		Tree &tree = forest[random_skewed(forest_size)];
		if (!tree || random_below(60) == 0)
			tree = grow(tree_depth);
		if (random_below(100) == 0)
			tree->visit([&](const Node &node) { census[node.kind()]++; });
		checksum = checksum * 31 + tree->evaluate(random_bits());
	}
	return print_checksum(checksum + census["choice"]);
}
