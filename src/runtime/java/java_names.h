/* Spells a method's names as Java's source and stack traces do. The inputs are the JVM's symbols.
 */
#pragma once

#include "base/buffer.h"

/* "java.util.HashMap.put". A hidden class, such as a lambda's, loses what differs between runs. */
void java_names__method(struct buffer *out, const char *class_name, const char *method);

/* "(int, java.lang.String[])", from "(I[Ljava/lang/String;)V". */
void java_names__parameters(struct buffer *out, const char *descriptor);

/* "java/util/HashMap.java", which is where a source tree has it. */
void java_names__file(struct buffer *out, const char *class_name, const char *source_file);
