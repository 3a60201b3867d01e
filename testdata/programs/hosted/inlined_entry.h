static inline __attribute__((always_inline)) int first_of(const volatile int *values)
{
	return values[0] * 3;
}
