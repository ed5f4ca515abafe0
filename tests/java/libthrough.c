/* A native method of Shapes that calls back into Java. */
#include <jni.h>

__attribute__((noinline)) void call_back(JNIEnv *env, jclass shapes)
{
	(*env)->CallStaticVoidMethod(env, shapes,
				     (*env)->GetStaticMethodID(env, shapes, "calledFromC", "()V"));
}

JNIEXPORT void JNICALL Java_Shapes_throughC(JNIEnv *env, jclass shapes)
{
	call_back(env, shapes);
}
