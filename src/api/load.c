/* What a loader may call. */
#include "engine/load.h"
#include "api/check.h"
#include "engine/scope.h"

tandem_bytes tandem_load_key(const tandem_load *load) {
    return load ? load->key : (tandem_bytes){"", 0};
}

tandem_status tandem_load_add_tag(tandem_load *load, tandem_bytes tag) {
    if (!load) return tandem_check_pointer(load, "load");
    tandem_status status = tandem_check_name(tag, "tag");
    if (status == TANDEM_OK) return tandem_load_depend(load, tandem_tag_parts(tag), NULL);
    load->partial = true;
    return status;
}

tandem_status tandem_load_set_value(tandem_load *load, tandem_bytes value) {
    if (!load) return tandem_check_pointer(load, "load");
    tandem_status status = tandem_check_bytes(value, PTRDIFF_MAX, "value");
    if (status == TANDEM_OK &&
        !tandem_buffer_assign(&load->value, value.size ? value : tandem_str("")))
        status = tandem_no_memory();
    load->has_value = status == TANDEM_OK;
    return status;
}

tandem_status tandem_load_fail(tandem_load *load, const char *message) {
    (void)load;
    return tandem_fail(TANDEM_LOAD_FAILED, "%s", message ? message : "");
}
