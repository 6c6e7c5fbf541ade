/* Opens a worker, and checks that both libraries explain their failures in the one place. */
#include <stdio.h>
#include <tandem/feeds.h>

int main(void) {
    tandem_config config = TANDEM_CONFIG_INIT;
    tandem_worker_config feeding = TANDEM_WORKER_CONFIG_INIT;
    tandem_worker *worker;
    if (tandem_worker_open(&feeding, &worker) != TANDEM_INVALID) return 1;
    if (!strstr(tandem_last_error(), "needs either a cache")) return 1;

    config.name = "consumer";
    if (tandem_open(&config, &feeding.cache) != TANDEM_OK) return 1;
    if (tandem_worker_open(&feeding, &worker) != TANDEM_OK) return 1;
    tandem_worker_close(worker);
    tandem_close(feeding.cache);
    return puts(tandem_version()) < 0;
}
