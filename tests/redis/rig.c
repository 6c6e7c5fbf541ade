#include "rig.h"

#include "base/memory.h"

int rig_set_up(void **state) {
    rig *r = *state = tandem_calloc_lines(sizeof *r);
    REQUIRE(r);
    r->config = (tandem_config)TANDEM_CONFIG_INIT;
    r->config.redis_timeout_ms = PATIENCE_MS;
    r->topology.client = &r->client;
    for (int i = 0; i < MOCK_COUNT; i++) {
        r->mocks[i] = mock_create();
        mock_info(r->mocks[i], "7.0.0", "standalone", "master", (char[]){(char)('a' + i), '1'});
        mock_on(r->mocks[i], "GET", ":%d", i);
    }
    return 0;
}

int rig_tear_down(void **state) {
    rig *r = *state;
    tandem_batch_free(&r->batch);
    tandem_client_destroy(&r->client);
    for (int i = 0; i < MOCK_COUNT; i++) mock_destroy(r->mocks[i]);
    free(r);
    return 0;
}

void rig_open(rig *r, const char *url) {
    r->config.redis_url = url;
    assert_int_equal(tandem_client_init(&r->client, &r->config, &r->report), TANDEM_OK);
}

tandem_node *rig_node(rig *r, int mock) {
    tandem_address address = {"127.0.0.1", (uint16_t)mock_port(r->mocks[mock])};
    return tandem_pool_node(&r->client.pool, &address, false);
}

tandem_status rig_check(rig *r) {
    for (tandem_node *node = r->client.pool.nodes; node; node = node->next) node->probe_at_ms = 0;
    return tandem_topology_check(&r->topology);
}

int rig_get(rig *r, const char *key) {
    tandem_batch_reset(&r->batch);
    r->batch.sharded = r->client.slots != NULL;
    tandem_batch_command(&r->batch, "GET");
    tandem_batch_key(&r->batch, (tandem_bytes[]){tandem_str(key)}, 1);
    tandem_client_run(&r->client, &r->batch, TANDEM_FOR_CALLER);
    const redisReply *reply = tandem_batch_reply(&r->batch, 0, REDIS_REPLY_INTEGER);
    return reply ? (int)reply->integer : -1;
}

void rig_map(rig *r, int mock, int epoch, int first, int second, int replica) {
    char follower[64] = "";
    if (replica >= 0) FORMAT(follower, "|*2|$127.0.0.1|:%d", mock_port(r->mocks[replica]));
    mock_info(r->mocks[mock], "7.0.0", "cluster", "master", (char[]){(char)('a' + mock), '1'});
    mock_on(r->mocks[mock], "CLUSTER INFO", "$cluster_current_epoch:%d\r\n", epoch);
    mock_on(r->mocks[mock], "CLUSTER SLOTS",
            "*2|*%d|:0|:8191|*2|$127.0.0.1|:%d%s|*3|:8192|:16383|*2|$|:%d", 3 + (replica >= 0),
            mock_port(r->mocks[first]), follower, mock_port(r->mocks[second]));
}

void rig_cluster(rig *r, int epoch, int first, int second) {
    for (int i = 0; i < MOCK_COUNT; i++) rig_map(r, i, epoch, first, second, -1);
}
