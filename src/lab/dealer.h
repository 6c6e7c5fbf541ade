/* Chooses the instance that serves each request, in the same way for a replay and a live run. */
#ifndef TANDEM_LAB_DEALER_H
#define TANDEM_LAB_DEALER_H

#include "lab/request.h"

#define TANDEM_CLIENT_SLOTS 8192

/* Start it zeroed. */
typedef struct tandem_dealer {
    uint32_t client_count;
    struct {
        uint32_t client, number; /* from 1, in the order of their first requests */
    } clients[TANDEM_CLIENT_SLOTS];
} tandem_dealer;

/* Clients are dealt out in turn, so that N of them on N instances get one each. */
static inline uint64_t tandem_client_number(tandem_dealer *dealer, uint32_t client) {
    size_t slot = tandem_mix(client) % TANDEM_CLIENT_SLOTS;
    while (dealer->clients[slot].number && dealer->clients[slot].client != client)
        slot = (slot + 1) % TANDEM_CLIENT_SLOTS;
    if (!dealer->clients[slot].number) {
        if (dealer->client_count == TANDEM_CLIENT_SLOTS / 2) return tandem_mix(client);
        dealer->clients[slot].client = client;
        dealer->clients[slot].number = ++dealer->client_count;
    }
    return dealer->clients[slot].number - 1;
}

/* With no clients, at random: taking turns would fall into step with a loop. */
static inline uint32_t tandem_deal(tandem_dealer *dealer, const tandem_facts *facts,
                                   uint32_t client, uint64_t position, uint32_t instances) {
    if (instances == 1) return 0;
    uint64_t number =
        facts->has_clients ? tandem_client_number(dealer, client) : tandem_mix(position);
    return (uint32_t)(number % instances);
}

#endif
