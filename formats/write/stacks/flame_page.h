/* The flame graph's page, around its data. */
#pragma once

extern const char flame_page_start[], flame_page_end[];
