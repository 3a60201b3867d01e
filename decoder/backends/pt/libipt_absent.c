/* Stands in for libipt_engine.c where the system has no libipt. */
#include "decoder/backends/pt/libipt_engine.h"

bool libipt_is_available(void)
{
	return false;
}

bool libipt_take_over(struct pt_decoder *decoder)
{
	(void)decoder;
	return false;
}

void libipt_decode(struct pt_decoder *decoder)
{
	(void)decoder;
}

void libipt_destroy(struct libipt_engine *engine)
{
	(void)engine;
}
