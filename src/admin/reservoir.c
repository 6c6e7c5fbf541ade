#include "admin/reservoir.h"

#include <stdlib.h>

/* The first `most` places of an inside-out Fisher-Yates shuffle. */
bool tandem_reservoir_offer(tandem_reservoir *self, tandem_bytes name) {
    uint64_t place = tandem_random_next(self->random) % ++self->offered;
    if (place >= self->most) return true;
    tandem_bytes *names =
        tandem_array_grow(self->names, self->count, &self->capacity, sizeof *names);
    if (!names) return false;
    self->names = names;
    void *copy = malloc(name.size);
    if (!copy) return false;
    if (self->count == self->most)
        free((void *)names[place].data);
    else if (place != self->count++)
        names[self->count - 1] = names[place];
    names[place] = (tandem_bytes){memcpy(copy, name.data, name.size), name.size};
    return true;
}

void tandem_reservoir_free(tandem_reservoir *self) {
    for (size_t i = 0; i < self->count; i++) free((void *)self->names[i].data);
    free(self->names);
}
