#include "decoder/walk/fast_path.h"

enum walk_result fast_path_finish(struct walker *walker, struct decisions read, bool is_stuck,
				  enum group_stop stop)
{
	enum walk_result result = WALK_OK;

	if (is_stuck && stop > STOP_AT_TARGET)
		result = walker_handle_stop(walker, stop, 1);
	if (result <= WALK_NEEDS_TARGET && !walker_has_room(walker, read.count))
		result = walker_flush(walker);
	else if (result == WALK_NEEDS_TARGET)
		result = WALK_OK;
	if (result == WALK_OK)
		walker_add_bits(walker, read.bits, read.count);
	return result;
}
