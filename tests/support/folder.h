/* A cmocka set-up and teardown: the test runs in a new folder, whose path is its state. */
#pragma once

int folder__enter(void **state);
int folder__leave(void **state);
