/* The doctor's checks, each of which reports one diagnosis or more. */
#ifndef TANDEM_ADMIN_DOCTOR_H
#define TANDEM_ADMIN_DOCTOR_H

#include "admin/admin.h"

typedef struct tandem_doctor {
    tandem_admin *admin;
    tandem_diagnosis_callback callback;
    void *context;
    tandem_doctor_verdict worst;
    const char *check; /* that is being made */
    tandem_node *node; /* likewise; or NULL */
    tandem_batch batch;
} tandem_doctor;

void tandem_diagnose(tandem_doctor *doctor, tandem_doctor_verdict verdict, const char *remedy,
                     const char *format, ...) TANDEM_PRINTF(4, 5);

/* What tandem_last_error() says is broken. */
void tandem_diagnose_failure(tandem_doctor *doctor, const char *remedy);

/* Each is of `doctor->node`. */
void tandem_examine_server(tandem_doctor *doctor);
void tandem_examine_round_trip(tandem_doctor *doctor);

#endif
