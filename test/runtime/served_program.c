/* A C program that serves one request for each tenant named on its command line. It writes
 * snapshot.json, metrics.txt and timeline.json, prints its metrics' port, and waits for its input
 * to end. */

#include <stdio.h>
#include <stdlib.h>

#include <infill/infill.h>

static void check(infill_status status) {
  if (status == INFILL_OK) return;
  fprintf(stderr, "%s\n", infill_last_error());
  _Exit((int)status);
}

static void keep(const char* path, char* text) {
  FILE* const file = fopen(path, "w");
  if (file == NULL || fputs(text, file) < 0 || fclose(file) != 0) _Exit(1);
  infill_text_release(text);
}

static int do_nothing(struct CUstream_st* stream, void* data) { return stream == data; }

int main(int argc, char** argv) {
  infill_scheduler* scheduler = NULL;
  check(infill_scheduler_create(NULL, &scheduler));
  for (int i = 1; i < argc; ++i) {
    const infill_tenant_options options = {
        .struct_size = sizeof options, .name = argv[i], .group = argv[i], .memory = 1024};
    infill_tenant* tenant = NULL;
    infill_ticket* ticket = NULL;
    check(infill_tenant_add(scheduler, &options, &tenant));
    check(infill_submit_closure(tenant, do_nothing, NULL, NULL, &ticket));
    check(infill_ticket_wait(ticket, INFILL_FOREVER));
    infill_ticket_release(ticket);
    infill_tenant_release(tenant);
  }

  char* text = NULL;
  check(infill_scheduler_snapshot(scheduler, &text));
  keep("snapshot.json", text);
  check(infill_scheduler_metrics(scheduler, &text));
  keep("metrics.txt", text);
  check(infill_scheduler_write_timeline(scheduler, "timeline.json"));

  int port = 0;
  infill_metrics_server* server = NULL;
  check(infill_metrics_server_create(&scheduler, 1, NULL, &port, &server));
  printf("%d\n", port);
  fflush(stdout);
  while (getchar() != EOF) {
  }
  infill_scheduler_release(scheduler);
  infill_metrics_server_release(server);
  return 0;
}
