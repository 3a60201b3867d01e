/* Makes up structured programs, compiles them to bytecode, and interprets them with tagged values.
 */
#include <stdbool.h>

#include "bench.h"

enum {
	STEPS_PER_MILLION = 42000,
	STEPS_PER_MODULE = 200000,
	FUNCTIONS = 24,
	LOCALS = 8,
	TABLE_SIZE = 64,
	MAX_NESTING = 3,
	STACK_SIZE = 32,
	CODE_SIZE = 1 << 18, /* more than the deepest nesting can fill */
};

enum opcode {
	CONSTANT,
	FRACTION,
	LOAD,
	STORE,
	GET_ITEM,
	SET_ITEM,
	CALL,
	RETURN,
	JUMP_IF_FALSE,
	REPEAT,
	END_REPEAT,
	ADD, /* from here on, binary operators */
	SUBTRACT,
	MULTIPLY,
	MODULO,
	LESS,
	XOR,
	OPCODE_COUNT,
};

struct operation {
	enum opcode opcode;
	uint32_t operand;
};

struct value {
	bool is_real;
	union {
		uint32_t integer;
		double real;
	};
};

static struct operation code[CODE_SIZE];
static uint32_t code_size, entry_points[FUNCTIONS];
static struct value table[TABLE_SIZE];
static uint64_t steps;

static uint32_t emit(enum opcode opcode, uint32_t operand)
{
	code[code_size] = (struct operation){ opcode, operand };
	return code_size++;
}

/* A function calls only earlier ones, so that every program ends. */
static void compile_expression(unsigned function, unsigned depth)
{
	unsigned choice = depth ? random_below(20) : random_below(8);
	if (choice < 5) {
		emit(LOAD, random_skewed(LOCALS));
	} else if (choice < 8) {
		emit(random_below(12) ? CONSTANT : FRACTION, 1 + random_skewed(1000));
	} else if (choice < 11) {
		compile_expression(function, depth - 1);
		if (function && choice == 8)
			emit(CALL, random_skewed(function));
		else
			emit(GET_ITEM, 0);
	} else {
		compile_expression(function, depth - 1);
		compile_expression(function, depth - 1);
		emit(ADD + random_below(OPCODE_COUNT - ADD), 0);
	}
}

static void compile_block(unsigned function, unsigned nesting)
{
	for (unsigned left = 1 + random_below(4); left; left--) {
		unsigned choice = random_below(nesting < MAX_NESTING ? 8 : 5);
		compile_expression(function, 2);
		if (choice < 4) {
			emit(STORE, random_skewed(LOCALS));
		} else if (choice < 5) {
			emit(SET_ITEM, random_skewed(LOCALS));
		} else {
			uint32_t start = emit(choice < 7 ? JUMP_IF_FALSE : REPEAT, 0);
			compile_block(function, nesting + 1);
			if (code[start].opcode == REPEAT)
				emit(END_REPEAT, start + 1);
			code[start].operand = code_size;
		}
	}
}

static void compile_module(void)
{
	code_size = 0;
	for (unsigned function = 0; function < FUNCTIONS; function++) {
		entry_points[function] = code_size;
		compile_block(function, 0);
		compile_expression(function, 2);
		emit(RETURN, 0);
	}
}

static struct value integer(uint32_t number)
{
	return (struct value){ .integer = number };
}

static struct value real(double number)
{
	return (struct value){ .is_real = true, .real = number };
}

static uint32_t as_integer(struct value value)
{
	if (!value.is_real)
		return value.integer;
	return value.real > 0 && value.real < UINT32_MAX ? (uint32_t)value.real : 0;
}

static double as_real(struct value value)
{
	return value.is_real ? value.real : value.integer;
}

#define ARITHMETIC(a, OP, b)                                         \
	((a).is_real || (b).is_real ? real(as_real(a) OP as_real(b)) \
				    : integer((a).integer OP(b).integer))

static struct value interpret(uint32_t function, struct value argument)
{
	struct value locals[LOCALS] = { argument }, stack[STACK_SIZE] = { 0 };
	struct value *top = stack + 1;
	for (uint32_t pc = entry_points[function];; steps++) {
		struct operation operation = code[pc++];
		if (operation.opcode >= ADD)
			top--;
		switch (operation.opcode) {
		case CONSTANT:
			*++top = integer(operation.operand);
			break;
		case FRACTION:
			*++top = real(operation.operand / 64.0);
			break;
		case LOAD:
			*++top = locals[operation.operand];
			break;
		case STORE:
			locals[operation.operand] = *top--;
			break;
		case GET_ITEM:
			*top = table[as_integer(*top) % TABLE_SIZE];
			break;
		case SET_ITEM:
			table[as_integer(locals[operation.operand]) % TABLE_SIZE] = *top--;
			break;
		case CALL:
			*top = interpret(operation.operand, *top);
			break;
		case JUMP_IF_FALSE:
			if (as_integer(*top--) % 2 == 0)
				pc = operation.operand;
			break;
		case REPEAT: /* the count stays on the stack */
			*top = integer(1 + as_integer(*top) % 8);
			break;
		case END_REPEAT:
			if (--top->integer)
				pc = operation.operand;
			else
				top--;
			break;
		case ADD:
			*top = ARITHMETIC(top[0], +, top[1]);
			break;
		case SUBTRACT:
			*top = ARITHMETIC(top[0], -, top[1]);
			break;
		case MULTIPLY:
			*top = ARITHMETIC(top[0], *, top[1]);
			break;
		case MODULO:
			*top = integer(as_integer(top[0]) % (as_integer(top[1]) | 1));
			break;
		case LESS:
			*top = integer(as_real(top[0]) < as_real(top[1]));
			break;
		case XOR:
			*top = integer(as_integer(top[0]) ^ as_integer(top[1]));
			break;
		default:
			return *top;
		}
	}
}

int main(int argc, char **argv)
{
	uint64_t total_steps = size_argument(argc, argv) * STEPS_PER_MILLION, checksum = 0;
	while (steps < total_steps) {
		compile_module();
		uint64_t end = steps + STEPS_PER_MODULE;
		while (steps < end && steps < total_steps) {
			table[random_below(TABLE_SIZE)] = integer(random_bits());
			uint32_t function = random_below(FUNCTIONS);
			checksum = checksum * 31 +
				   as_integer(interpret(function, integer(random_bits())));
		}
	}
	return print_checksum(checksum);
}
