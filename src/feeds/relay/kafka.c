#include "feeds/relay/kafka.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <syslog.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { LONGEST_TOPIC = 249 };

static const tandem_kafka_setting common[] = {
    {"client.id", "tandem", false},
    {"socket.nagle.disable", "true", false},
    {"socket.keepalive.enable", "true", false},
    {"socket.timeout.ms", "5000", false}, /* a consumer waits as long to close */
    {"reconnect.backoff.max.ms", "1000", false},
    {"log.connection.close", "false", false},
    {"log.thread.name", "false", false},
    {"ssl.endpoint.identification.algorithm", "https", false},
    {0}};

static void take_log(const rd_kafka_t *client, int level, const char *facility, const char *line) {
    /* A connection's failure also comes to take_error(), and is reported once for an outage. */
    if (!strcmp(facility, "FAIL")) return;
    const tandem_kafka *kafka = rd_kafka_opaque(client);
    tandem_worker_log(kafka->worker, level <= LOG_WARNING ? TANDEM_LOG_WARNING : TANDEM_LOG_INFO,
                      "librdkafka: %s", line);
}

static void take_error(rd_kafka_t *client, int error, const char *reason, void *opaque) {
    (void)client;
    tandem_kafka *kafka = opaque;
    bool is_summary = error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
    if (is_summary || error == RD_KAFKA_RESP_ERR__FATAL) kafka->is_cut_off = true;
    if (!is_summary || !*kafka->failure)
        snprintf(kafka->failure, sizeof kafka->failure, "%s", reason);
}

tandem_status tandem_kafka_fail(const tandem_kafka *kafka, const char *doing,
                                rd_kafka_resp_err_t error) {
    return tandem_fail(TANDEM_UNAVAILABLE, "Kafka: %s: %s%s%s", doing, rd_kafka_err2str(error),
                       *kafka->failure ? ": " : "", kafka->failure);
}

tandem_status tandem_kafka_check_topic(const char *name) {
    size_t length = strspn(name, NAME_CHARACTERS);
    if (length && length <= LONGEST_TOPIC && !name[length]) return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID, "the broker's URL needs a topic of letters, digits, '.', "
                                       "'_' and '-', as in kafka://HOST:PORT/TOPIC");
}

static tandem_status set(rd_kafka_conf_t *conf, const char *name, const char *value) {
    char reason[TANDEM_MESSAGE_SIZE];
    if (rd_kafka_conf_set(conf, name, value, reason, sizeof reason) == RD_KAFKA_CONF_OK)
        return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID, "Kafka's settings: %s", reason);
}

static tandem_status set_all(rd_kafka_conf_t *conf, const tandem_kafka_setting *settings) {
    tandem_status status = TANDEM_OK;
    for (; settings->name && status == TANDEM_OK; settings++)
        status = set(conf, settings->name, settings->value);
    return status;
}

static char *trimmed(char *text) {
    text += strspn(text, " \t");
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

/* A line that is not a setting may be a password, so it is not quoted. */
static tandem_status set_line(rd_kafka_conf_t *conf, char *line) {
    char *value = trimmed(line);
    if (!*value || *value == '#') return TANDEM_OK;
    const char *name = trimmed(strsep(&value, "="));
    if (!value || name[strspn(name, NAME_CHARACTERS)])
        return tandem_fail(TANDEM_INVALID, "expected NAME=VALUE");
    return set(conf, name, trimmed(value));
}

static tandem_status set_from_file(rd_kafka_conf_t *conf, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return tandem_fail_system(TANDEM_INVALID, errno, path);
    char *line = NULL;
    size_t capacity = 0, number = 0;
    tandem_status status = TANDEM_OK;
    while (status == TANDEM_OK && getline(&line, &capacity, file) > 0) {
        bool has_mark = ++number == 1 && !strncmp(line, "\xef\xbb\xbf", 3);
        status = set_line(conf, line + (has_mark ? 3 : 0));
    }
    if (status != TANDEM_OK) tandem_explain("%s:%zu: %s", path, number, tandem_last_error());
    if (ferror(file)) status = tandem_fail_system(TANDEM_INVALID, errno, path);
    free(line);
    fclose(file);
    return status;
}

static tandem_status set_brokers(rd_kafka_conf_t *conf, const tandem_broker_url *url) {
    tandem_builder list = {0};
    for (size_t i = 0; i < url->host_count; i++) {
        bool is_ipv6 = strchr(url->hosts[i].name, ':');
        if (is_ipv6) tandem_builder_add_char(&list, '[');
        tandem_builder_add(&list, tandem_str(url->hosts[i].name));
        tandem_builder_add(&list, tandem_str(is_ipv6 ? "]:" : ":"));
        tandem_builder_add_decimal(&list, (uint64_t)url->hosts[i].port);
        tandem_builder_add_char(&list, i + 1 < url->host_count ? ',' : '\0');
    }
    tandem_status status =
        list.failed ? tandem_no_memory() : set(conf, "bootstrap.servers", list.buffer.data);
    tandem_builder_free(&list);
    return status;
}

static tandem_status set_users(rd_kafka_conf_t *conf, const tandem_broker_url *url) {
    /* A password crosses the network in the clear only if the settings ask for that. */
    const tandem_kafka_setting login[] = {{"security.protocol", "sasl_ssl", false},
                                          {"sasl.mechanisms", "PLAIN", false},
                                          {"sasl.username", url->user, false},
                                          {"sasl.password", url->password, false},
                                          {0}};
    tandem_status status = set_brokers(conf, url);
    if (status == TANDEM_OK && url->user) status = set_all(conf, login);
    for (size_t i = 0; i < url->setting_count && status == TANDEM_OK; i++) {
        const char *name = url->settings[i].name, *value = url->settings[i].value;
        status = strcmp(name, "settings") ? set(conf, name, value) : set_from_file(conf, value);
    }
    return status;
}

/* By their values, since a setting may have several names. */
static tandem_status check_fixed(const rd_kafka_conf_t *conf, const tandem_kafka_setting *each) {
    for (; each->name; each++) {
        char value[TANDEM_MESSAGE_SIZE] = "";
        rd_kafka_conf_get(conf, each->name, value, &(size_t){sizeof value});
        if (each->is_fixed && strcmp(value, each->value) != 0)
            return tandem_fail(TANDEM_INVALID, "Kafka's settings: %s must stay %s", each->name,
                               each->value);
    }
    return TANDEM_OK;
}

tandem_status tandem_kafka_configure(const tandem_broker_url *url,
                                     const tandem_kafka_setting *defaults, rd_kafka_conf_t **conf) {
    *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(*conf, take_log);
    rd_kafka_conf_set_error_cb(*conf, take_error);
    tandem_status status = set_all(*conf, common);
    if (status == TANDEM_OK) status = set_all(*conf, defaults);
    if (status == TANDEM_OK) status = set_users(*conf, url);
    if (status == TANDEM_OK) status = check_fixed(*conf, defaults);
    if (status == TANDEM_OK) return TANDEM_OK;
    rd_kafka_conf_destroy(*conf);
    *conf = NULL;
    return status;
}

tandem_status tandem_kafka_start(tandem_kafka *kafka, rd_kafka_type_t type,
                                 const rd_kafka_conf_t *conf) {
    char reason[TANDEM_MESSAGE_SIZE];
    rd_kafka_conf_t *copy = rd_kafka_conf_dup(conf);
    rd_kafka_conf_set_opaque(copy, kafka);
    kafka->is_cut_off = false;
    *kafka->failure = '\0';
    kafka->client = rd_kafka_new(type, copy, reason, sizeof reason);
    if (kafka->client) return TANDEM_OK;
    rd_kafka_conf_destroy(copy);
    return tandem_fail(TANDEM_INVALID, "Kafka's settings: %s", reason);
}
