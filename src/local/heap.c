#include "local/heap.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)(memory), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

/* LeakSanitizer must be told where else pointers are. Weak, since a program may have it though this
 * library was built without. */
/* NOLINTBEGIN(bugprone-reserved-identifier): it chooses these names */
__attribute__((weak)) void __lsan_register_root_region(const void *memory, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *memory, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    UNIT = 8,
    UNITS_BITS = 30,
    STEP_BITS = 4,
    LISTS = (UNITS_BITS - STEP_BITS + 1) << STEP_BITS
};
enum { LEAST_GROWTH = 16 << 10, LEAST_MAPPED = 64 << 10, HUGE_PAGE = 2 << 20 };
enum { USED, FREE, SET_ASIDE };

#define UNITS_MASK ((UINT32_C(1) << UNITS_BITS) - 1)

/* A used block of no size ends the heap. */
typedef struct block {
    uint32_t units : UNITS_BITS;
    uint32_t state : 2;
    uint32_t units_before;     /* 0 in the first */
    struct block *prev, *next; /* if it is free; otherwise the allocation starts here */
} block;

typedef struct tandem_heap_index {
    uint64_t filled[LISTS / 64 + 1]; /* a bit for each list that has a block */
    block *lists[LISTS];
} heap_index;

static size_t size_of(const block *each) { return (size_t)each->units * UNIT; }
static block *block_at(void *start, size_t offset) { return (block *)((char *)start + offset); }
static block *after(block *each) { return block_at(each, size_of(each)); }
static block *end_of(const tandem_heap *heap) { return block_at(heap->index + 1, heap->extent); }

/* The first block gives itself. */
static block *before(block *each) {
    return (block *)((char *)each - (size_t)each->units_before * UNIT);
}

static size_t mapped_size(size_t capacity) { return sizeof(heap_index) + capacity + sizeof(block); }

/* No more than malloc() would take, so that one account serves for both. */
static size_t block_size_for(size_t size) {
    return tandem_max((offsetof(block, prev) + size + UNIT - 1) / UNIT * UNIT, sizeof(block));
}

static void *map(size_t size, int flags) {
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    if (__lsan_register_root_region) __lsan_register_root_region(memory, size);
    return memory;
}

static void unmap(void *memory, size_t size) {
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(memory, size);
    munmap(memory, size);
}

void *tandem_pages_allocate(size_t size) {
    return size < LEAST_MAPPED ? tandem_calloc_lines(size) : map(size, MAP_POPULATE);
}

void tandem_pages_free(void *memory, size_t size) {
    if (size < LEAST_MAPPED)
        free(memory);
    else
        unmap(memory, size);
}

void tandem_heap_init(tandem_heap *heap, size_t capacity) {
    capacity = tandem_min(capacity / UNIT, UNITS_MASK) * UNIT;
    heap_index *index = map(mapped_size(capacity), MAP_NORESERVE);
    *heap = (tandem_heap){.index = index, .capacity = index ? capacity : 0};
    /* Where huge pages are the default, a heap's first entry would take one. */
    if (index) madvise(index, tandem_min(capacity, HUGE_PAGE), MADV_NOHUGEPAGE);
}

void tandem_heap_destroy(tandem_heap *heap) {
    if (!heap->index) return;
    assert(!heap->used);
    ASAN_UNPOISON_MEMORY_REGION(heap->index + 1, heap->extent);
    unmap(heap->index, mapped_size(heap->capacity));
}

/* ---- The lists ---- */

static size_t list_for(size_t size) {
    size_t units = size / UNIT;
    int shift = 63 - __builtin_clzll(units | 1U << STEP_BITS) - STEP_BITS;
    return ((size_t)shift << STEP_BITS) + (units >> shift);
}

static void set_block(block *each, size_t size, unsigned state) {
    each->units = size / UNIT & UNITS_MASK;
    each->state = state & 3;
    after(each)->units_before = each->units;
}

static void list(heap_index *index, block *hole) {
    size_t number = list_for(size_of(hole));
    hole->prev = NULL;
    hole->next = index->lists[number];
    if (hole->next) hole->next->prev = hole;
    index->lists[number] = hole;
    index->filled[number / 64] |= UINT64_C(1) << number % 64;
}

static void unlist(heap_index *index, block *hole) {
    size_t number = list_for(size_of(hole));
    *(hole->prev ? &hole->prev->next : &index->lists[number]) = hole->next;
    if (hole->next) hole->next->prev = hole->prev;
    if (!index->lists[number]) index->filled[number / 64] &= ~(UINT64_C(1) << number % 64);
}

/* The newest hole of about the size, if it fits: values often have one size. Or a larger one. */
static block *find_hole(const heap_index *index, size_t size) {
    size_t number = list_for(size);
    if (index->lists[number] && size_of(index->lists[number]) >= size) return index->lists[number];
    for (number++; number < LISTS; number = (number | 63) + 1) {
        uint64_t filled = index->filled[number / 64] >> number % 64;
        if (filled) return index->lists[number + (size_t)__builtin_ctzll(filled)];
    }
    return NULL;
}

/* ---- Taking and freeing ---- */

/* Returns the hole that it becomes part of. */
static block *release(tandem_heap *heap, block *freed) {
    size_t size = size_of(freed);
    block *next = after(freed), *prior = before(freed);
    if (next->state == FREE) {
        unlist(heap->index, next);
        size += size_of(next);
    }
    if (prior->state == FREE) {
        unlist(heap->index, prior);
        size += size_of(prior);
        freed = prior;
    }
    set_block(freed, size, FREE);
    list(heap->index, freed);
    return freed;
}

/* As far as `limit` allows, even if that is not enough. */
static block *extend(tandem_heap *heap, size_t size, size_t limit) {
    limit = tandem_min(limit, heap->capacity) / UNIT * UNIT;
    if (limit < heap->extent + sizeof(block)) return NULL;
    size_t growth = tandem_min(tandem_max(size, LEAST_GROWTH), limit - heap->extent);
    block *added = end_of(heap);
    heap->extent += growth;
    *end_of(heap) = (block){0};
    set_block(added, growth, USED);
    block *hole = release(heap, added);
    return size_of(hole) >= size ? hole : NULL;
}

void *tandem_heap_take(tandem_heap *heap, size_t size, size_t limit) {
    size = block_size_for(size);
    if (size > heap->capacity) return NULL;
    block *taken = find_hole(heap->index, size);
    if (!taken) taken = extend(heap, size, limit);
    if (!taken) return NULL;
    unlist(heap->index, taken);
    size_t spare = size_of(taken) - size;
    ASAN_UNPOISON_MEMORY_REGION(taken, size + tandem_min(spare, sizeof(block)));
    set_block(taken, spare < sizeof(block) ? size + spare : size, USED);
    if (spare >= sizeof(block)) {
        set_block(after(taken), spare, FREE);
        list(heap->index, after(taken));
    }
    heap->used += size_of(taken);
    return &taken->prev;
}

bool tandem_heap_holds(const tandem_heap *heap, const void *memory) {
    return (uintptr_t)memory - (uintptr_t)heap->index - sizeof(heap_index) < heap->extent;
}

void tandem_heap_free(tandem_heap *heap, void *memory) {
    if (!tandem_heap_holds(heap, memory)) {
        free(memory);
        return;
    }
    block *freed = TANDEM_OWNER(memory, block, prev);
    heap->used -= size_of(freed);
    ASAN_POISON_MEMORY_REGION(freed + 1, size_of(freed) - sizeof *freed);
    release(heap, freed);
}

void tandem_heap_trim(tandem_heap *heap, size_t least) {
    block *last = heap->extent ? before(end_of(heap)) : NULL;
    if (!last || last->state != FREE || size_of(last) < least) return;
    size_t size = size_of(last), page = (size_t)sysconf(_SC_PAGESIZE);
    size_t kept = sizeof *last + -(uintptr_t)(last + 1) % page;
    unlist(heap->index, last);
    ASAN_UNPOISON_MEMORY_REGION(last, size);
    heap->extent -= size;
    *last = (block){.units_before = last->units_before};
    if (size > kept) madvise((char *)last + kept, size - kept, MADV_DONTNEED);
}

/* ---- Making room ---- */

static size_t cost_to_move(const block *each) { return each->state == FREE ? 0 : size_of(each); }

/* Widens an empty stretch at `first` until it has `size` bytes, each time on the cheaper side. */
static void vacate(tandem_heap *heap, block *first, size_t size, tandem_heap_mover *move,
                   void *context) {
    block *end = first;
    while ((size_t)((char *)end - (char *)first) < size && (first->units_before || end->units)) {
        bool goes_on = !first->units_before ||
                       (end->units && cost_to_move(end) <= cost_to_move(before(first)));
        block *added = goes_on ? end : (first = before(first));
        if (goes_on) end = after(end);
        if (added->state != FREE) continue;
        unlist(heap->index, added);
        added->state = SET_ASIDE;
    }
    for (block *each = first; each < end; each = after(each))
        if (each->state == USED) move(context, &each->prev);
    for (block *each = first; each < end; each = after(each))
        if (each->state == SET_ASIDE) each = release(heap, each);
}

/* Around one of the largest holes. */
void tandem_heap_vacate_hole(tandem_heap *heap, size_t size, tandem_heap_mover *move,
                             void *context) {
    size = block_size_for(size);
    if (size > heap->extent) return;
    block *hole = NULL;
    for (size_t number = LISTS; number && !hole;) hole = heap->index->lists[--number];
    if (hole) vacate(heap, hole, size, move, context);
}

void tandem_heap_vacate_end(tandem_heap *heap, size_t size, tandem_heap_mover *move,
                            void *context) {
    vacate(heap, end_of(heap), size, move, context);
}
