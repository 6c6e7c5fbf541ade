#include "rig.h"

int main(void) { return test_recording() + test_trouble() + test_format() + test_monitor() != 0; }
