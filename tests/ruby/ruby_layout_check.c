/* Holds a row against the header of Ruby 3.1 or 3.2, which is given with -include. */
#include "bpf/runtime/ruby/ruby_layouts.h"

#define AT(type, field) __builtin_offsetof(type, field)
#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)

typedef struct rb_iseq_constant_body body;

SAME(RUBY_CONTEXT_FRAME, AT(rb_execution_context_t, cfp));
SAME(RUBY_CONTEXT_THREAD, AT(rb_execution_context_t, thread_ptr));
SAME(RUBY_THREAD_VM, AT(rb_thread_t, vm));
SAME(RUBY_FRAME_ISEQ, AT(rb_control_frame_t, iseq));
SAME(RUBY_FRAME_ENV, AT(rb_control_frame_t, ep));
SAME(RUBY_ENV_FINISH, VM_FRAME_FLAG_FINISH);
SAME(RUBY_METHOD_DEFINITION, AT(rb_callable_method_entry_t, def));
SAME(RUBY_METHOD_OWNER, AT(rb_callable_method_entry_t, owner));
SAME(RUBY_DEFINITION_ID, AT(rb_method_definition_t, original_id));
SAME(RUBY_ISEQ_BODY, AT(rb_iseq_t, body));
SAME(RUBY_BODY_CODE, AT(body, iseq_encoded));
SAME(RUBY_BODY_PATH, AT(body, location.pathobj));
SAME(RUBY_BODY_LABEL, AT(body, location.label));
SAME(RUBY_BODY_FIRST_LINE, AT(body, location.first_lineno));
SAME(RUBY_INFO_COUNT, AT(body, insns_info.size) - AT(body, insns_info));
SAME(RUBY_INFO_RANKS, AT(body, insns_info.succ_index_table) - AT(body, insns_info));

int main(void)
{
	const struct ruby_layout *row = &ruby_layouts[MINOR - 1];

	return row->frame_size != sizeof(rb_control_frame_t) || row->info != AT(body, insns_info) ||
	       row->last_operator != tLAST_OP_ID || row->singleton_flag != RUBY_FL_SINGLETON;
}
