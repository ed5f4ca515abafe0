/* Compiles only if the offsets are those of the PHP whose headers it is given. Then it checks a
 * row. */
#include <php.h>
#include <zend_generators.h>

#include "bpf/runtime/php/php_layouts.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)

SAME(PHP_FRAME_OPLINE, offsetof(zend_execute_data, opline));
SAME(PHP_FRAME_FUNCTION, offsetof(zend_execute_data, func));
SAME(PHP_FRAME_THIS, offsetof(zend_execute_data, This.value));
SAME(PHP_FRAME_INFO, offsetof(zend_execute_data, This.u1.type_info));
SAME(PHP_FRAME_PREVIOUS, offsetof(zend_execute_data, prev_execute_data));
SAME(PHP_CALL_TOP, ZEND_CALL_TOP);
SAME(PHP_TYPE_STRING, IS_STRING);
SAME(PHP_TYPE_OBJECT, IS_OBJECT);
SAME(PHP_FUNCTION_FLAGS, offsetof(zend_function, common.fn_flags));
SAME(PHP_FUNCTION_NAME, offsetof(zend_function, common.function_name));
SAME(PHP_FUNCTION_SCOPE, offsetof(zend_function, common.scope));
SAME(PHP_TRAMPOLINE, ZEND_ACC_CALL_VIA_TRAMPOLINE);
SAME(PHP_OP_SIZE, sizeof(zend_op));
SAME(PHP_OP_LINE, offsetof(zend_op, lineno));
SAME(PHP_CLASS_NAME, offsetof(zend_class_entry, name));
SAME(PHP_STRING_LENGTH, offsetof(zend_string, len));
SAME(PHP_STRING_DATA, offsetof(zend_string, val));
SAME(PHP_GENERATOR_FRAME, offsetof(zend_generator, execute_data));
SAME(PHP_GENERATOR_DELEGATE, offsetof(zend_generator, node.parent));

int main(void)
{
	const struct php_layout *row = &php_layouts[PHP_MINOR_VERSION];

	return row->api != ZEND_MODULE_API_NO ||
	       row->current != offsetof(zend_executor_globals, current_execute_data) ||
	       row->op_count != offsetof(zend_op_array, last) ||
	       row->ops != offsetof(zend_op_array, opcodes) ||
	       row->file != offsetof(zend_op_array, filename) ||
	       row->first_line != offsetof(zend_op_array, line_start);
}
