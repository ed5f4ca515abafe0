/* A library with thread-local variables, which says where its block of them starts. */
__attribute__((visibility("default"))) __thread long first = 1;

void *own_block(void)
{
	return &first;
}
