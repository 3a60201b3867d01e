/*
 * Who runs. The trace may name the thread. Else the switch records do: by time, by where the kernel
 * changes the thread, or by the survey's turns.
 */
#pragma once

#include "decoder/backends/unit.h"

/* ---- The trace names the thread ---- */

/* It shares no clock with the sideband, so the fragment bounds the moment. */
void unit_set_thread(struct unit_decoder *unit, int32_t tid);

/* The thread runs at some time from @from to @until, on a common clock. */
void unit_set_thread_at(struct unit_decoder *unit, int32_t tid, uint64_t from, uint64_t until);

/* ---- It does not ---- */

/* The slices from the one that is running at @time, or is the next to. */
struct slice_range unit_slices_at(const struct unit_decoder *unit, uint64_t time);

/* The first of @slices runs, or with none the fragment's thread, from @from to at most @until. */
void unit_enter_slice(struct unit_decoder *unit, struct slice_range slices, uint64_t from,
		      uint64_t until);

/*
 * All that is known of when the flow goes on at @address is that it is from @from to @until. The
 * thread may be undecided afterwards.
 */
void unit_find_thread(struct unit_decoder *unit, uint64_t address, uint64_t from, uint64_t until);

/* If the thread is undecided, this raises the gap, and the flow must not be followed. */
bool unit_lacks_thread(struct unit_decoder *unit);

/* ---- With the kernel traced, the thread changes while tracing is on ---- */

/* The time by which the next thread surely runs in place of the first of @slices, or UINT64_MAX. */
static inline uint64_t slices_handover(struct slice_range slices)
{
	return slices.first && slices.first + 1 < slices.end ? slices.first[1].entered : UINT64_MAX;
}

/* Whether the kernel is between its two records of a switch at @time, so either thread may run. */
bool unit_is_switching(const struct unit_decoder *unit, uint64_t time);

/* Have the backend's reach_switch() called. It is not if the kernel's symbols do not say where. */
void unit_watch_for_switch(struct unit_decoder *unit);

/* For reach_switch(), at a time that is at most @latest: true if the next slice runs now. */
bool unit_pass_switch(struct unit_decoder *unit, uint64_t latest);

/* ---- Edges ---- */

/* The thread leaves for the kernel, and is to go on at @address. */
void unit_exit(struct unit_decoder *unit, enum edge_type type, uint64_t address);

/* The thread that has just been set comes back at @address, at a time that is at most @latest. */
void unit_return(struct unit_decoder *unit, uint64_t address, uint64_t latest);
