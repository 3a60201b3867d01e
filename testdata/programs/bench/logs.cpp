/* Writes and analyses a web server's log. It spends its time in the C and C++ libraries. */
#include "bench.h"

#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

enum {
	LINES_PER_MILLION = 60,
	LINES_PER_REPORT = 200
};

static std::string make_line()
{
	static const char *const methods[] = { "GET", "POST", "PUT", "DELETE" };
	std::ostringstream line;

	line << "10." << random_skewed(256) << '.' << random_below(256) << ' '
	     << methods[random_skewed(4)] << " /item/" << std::hex << random_skewed(5000)
	     << std::dec << ' ' << 200 + 100 * random_skewed(4) << ' ' << random_bits() / 1e6;
	return line.str();
}

static uint64_t report(const std::map<std::string, std::vector<double>> &times)
{
	std::vector<std::pair<double, std::string>> slowest;

	for (const auto &[page, each] : times)
		slowest.emplace_back(*std::max_element(each.begin(), each.end()), page);
	std::sort(slowest.rbegin(), slowest.rend());
	return std::hash<std::string>{}(slowest.at(0).second);
}

int main(int argc, char **argv)
{
	const std::regex pattern(R"(([\d.]+) (GET|POST|PUT|DELETE) (\S+) (\d{3}) (\S+))");
	std::map<std::string, std::vector<double>> times;
	uint64_t checksum = 0;

	for (uint64_t left = size_argument(argc, argv) * LINES_PER_MILLION; left--;) {
		std::string line = make_line();
		std::smatch fields;

		if (!std::regex_match(line, fields, pattern))
			return 1;
		times[fields[3]].push_back(std::stod(fields[5]));
		if (left % LINES_PER_REPORT == 0) {
			checksum += report(times);
			times.clear();
		}
	}
	return print_checksum(checksum);
}
