#include <stdlib.h>

extern tandem_config config;
