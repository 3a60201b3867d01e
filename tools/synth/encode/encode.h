#pragma once

/* `auxflow-synth encode`: turns runs into a capture. */
void encode_command(int argc, char **argv);
