/* Writes as many bytes as its argument says from memory to standard output: the floor for text. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char buffer[1 << 20];

	if (argc != 2)
		errx(2, "usage: %s BYTES", argv[0]);
	memset(buffer, 'x', sizeof buffer);
	for (size_t left = strtoull(argv[1], NULL, 10); left;) {
		ssize_t written =
			write(STDOUT_FILENO, buffer, left < sizeof buffer ? left : sizeof buffer);

		if (written < 0)
			err(1, "write");
		left -= (size_t)written;
	}
	return 0;
}
