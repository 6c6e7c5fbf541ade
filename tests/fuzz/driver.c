/* Feeds a target: under libFuzzer, or with a fixed series of mutations of its examples. */
#include "base/draw.h"
#include "fuzz/target.h"

static tandem_bytes draw_example(uint64_t *seed) {
    size_t count = 1;
    while (fuzz_examples[count]) count++;
    const char *example = fuzz_examples[draw(seed, count)];
    REQUIRE(example && *example);
    return tandem_str(example);
}

/* Replaces a few bytes of `data`, perhaps none, with as much of `piece` as fits. */
static size_t splice(char *data, size_t size, size_t room, tandem_bytes piece, uint64_t *seed) {
    size_t at = draw(seed, size + 1), cut = draw(seed, tandem_min(size - at, 3) + 1);
    size_t added = tandem_min(piece.size, room - (size - cut));
    memmove(data + at + added, data + at + cut, size - at - cut);
    memcpy(data + at, piece.data, added);
    return size - cut + added;
}

#ifdef WITH_LIBFUZZER

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t state = seed;
    if (draw(&state, 20)) return LLVMFuzzerMutate(data, size, room);
    size_t kept = draw(&state, 2) && size <= room ? size : 0;
    return splice((char *)data, kept, room, draw_example(&state), &state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one((tandem_bytes){data, size});
    return 0;
}

#else

enum { RUNS = 30000, ROOM = 1024 };

static size_t mutate(char data[ROOM], size_t size, uint64_t *seed) {
    if (!draw(seed, 10)) return draw(seed, size + 1);
    char byte = (char)draw(seed, 256);
    tandem_bytes piece = draw_example(seed);
    piece = tandem_bytes_after(piece, draw(seed, piece.size));
    piece.size = draw(seed, tandem_min(piece.size, 8) + 1);
    return splice(data, size, ROOM, draw(seed, 4) ? piece : (tandem_bytes){&byte, 1}, seed);
}

int main(void) {
    for (const char *const *example = fuzz_examples; *example; example++)
        if (!fuzz_one(tandem_str(*example))) give_up("the example %s was refused", *example);

    uint64_t seed = 1;
    size_t taken = 0;
    for (int run = 0; run < RUNS; run++) {
        char data[ROOM];
        size_t size = splice(data, 0, ROOM, draw_example(&seed), &seed);
        do size = mutate(data, size, &seed);
        while (draw(&seed, 2));
        /* It ends where its allocation does, so that ASan sees a read past it. */
        char *copy = allocate(size + 1);
        taken += fuzz_one((tandem_bytes){memcpy(copy + 1, data, size), size});
        free(copy);
    }
    REQUIRE(taken > RUNS / 100 && RUNS - taken > RUNS / 100);
    return 0;
}

#endif
