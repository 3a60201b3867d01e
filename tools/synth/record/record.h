#pragma once

/* `auxflow-synth record`: runs a program under QEMU and saves what it executed. */
void record_command(int argc, char **argv);
