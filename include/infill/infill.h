#ifndef INFILL_INFILL_H
#define INFILL_INFILL_H

/* The C API. The C++ headers beside this one say what each thing means.
 *
 * Any thread may call any function. One that fails returns a status, writes no result, and leaves
 * its message for infill_last_error. Each handle is released once, in any order; NULL is ignored.
 * In a child that was forked after a scheduler had started, that status is INFILL_ERROR_CLOSED.
 *
 * Set every options struct to zero, and then its struct_size to its sizeof; any other size is
 * refused. A field left at zero takes its default. Times are nanoseconds. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUevent_st;  /* CUevent and cudaEvent_t point to this. */
struct CUgraph_st;  /* CUgraph and cudaGraph_t point to this. */
struct CUfunc_st;   /* CUfunction and cudaFunction_t point to this. */
struct CUstream_st; /* CUstream and cudaStream_t point to this. */

typedef struct infill_scheduler infill_scheduler;
typedef struct infill_tenant infill_tenant;
typedef struct infill_ticket infill_ticket;
typedef struct infill_graph infill_graph;
typedef struct infill_reservation infill_reservation;
typedef struct infill_metrics_server infill_metrics_server;

typedef enum infill_status {
  INFILL_OK = 0,
  INFILL_ERROR_INTERNAL = 1,
  INFILL_ERROR_INPUT = 2,
  INFILL_ERROR_NO_GPU = 3,
  INFILL_ERROR_CUDA = 4,
  INFILL_ERROR_QUEUE_FULL = 5,
  INFILL_ERROR_CLOSED = 6,
  INFILL_ERROR_CANCELLED = 7,
  INFILL_ERROR_ABANDONED = 8,
  INFILL_ERROR_QUOTA = 9,
  INFILL_ERROR_CLOSURE = 10, /* The closure did not return 0. */
  INFILL_NOT_READY = 11      /* The time ran out first. */
} infill_status;

#define INFILL_FOREVER INT64_MAX

/* The values of fields and parameters of type int. */
enum { INFILL_DRAIN = 0, INFILL_CANCEL = 1 };
enum { INFILL_BLOCK = 0, INFILL_REFUSE = 1 };
enum { INFILL_GREEN_PROVED = 0, INFILL_GREEN_ALL = 1, INFILL_GREEN_OFF = 2 };
enum { INFILL_HEALTH_GOOD = 0, INFILL_HEALTH_STUCK = 1, INFILL_HEALTH_BAD = 2 };

/* Of this thread's latest failure, and valid until its next. */
const char* infill_last_error(void);
/* Its CUresult; 0 if it was no CUDA error. */
int infill_last_cuda_error(void);

void infill_text_release(char* text);

/* For an interpreter that is about to end while requests still run. From now on, for the rest of
 * the process, no closure, callback or release function is called, and a thread that is ended
 * inside one sleeps for ever. INFILL_NOT_READY unless all those under way return within `limit`. */
infill_status infill_stop_calling_back(int64_t limit);

/* As in a file of tenants: "2ms", "4Gi". */
infill_status infill_parse_duration(const char* text, int64_t* time);
infill_status infill_parse_memory(const char* text, int64_t* bytes);

/* Schedulers */

typedef struct infill_scheduler_options {
  size_t struct_size;
  int gpu;
  int green_lanes;
  const char* policy;
  int64_t memory;
  int64_t stuck_after;
  int64_t shutdown_limit;
  int64_t timeline_length; /* Negative for none. */
} infill_scheduler_options;

/* `options` may be NULL. */
infill_status infill_scheduler_create(const infill_scheduler_options* options,
                                      infill_scheduler** scheduler);
/* INFILL_NOT_READY unless all had ended within `limit`. */
infill_status infill_scheduler_shutdown(infill_scheduler* scheduler, int pending, int64_t limit);
/* The same, but at the limit the work carries on, and this may be called again. */
infill_status infill_scheduler_wind_down(infill_scheduler* scheduler, int pending, int64_t limit);
/* Shuts it down first, unless that has been done. */
void infill_scheduler_release(infill_scheduler* scheduler);

infill_status infill_scheduler_health(infill_scheduler* scheduler, int* health);
/* The snapshot, as JSON or in Prometheus's format. Release the text. */
infill_status infill_scheduler_snapshot(infill_scheduler* scheduler, char** json);
infill_status infill_scheduler_metrics(infill_scheduler* scheduler, char** text);
/* The snapshot's warnings alone, one on each line. Release the text. */
infill_status infill_scheduler_warnings(infill_scheduler* scheduler, char** text);
infill_status infill_scheduler_write_timeline(infill_scheduler* scheduler, const char* path);

/* A NULL address is the loopback one. `port` is the one to ask for, 0 for any, and then the one
 * that was taken. */
infill_status infill_metrics_server_create(infill_scheduler* const* schedulers, size_t count,
                                           const char* address, int* port,
                                           infill_metrics_server** server);
void infill_metrics_server_release(infill_metrics_server* server);

/* Tenants */

typedef struct infill_tenant_options {
  size_t struct_size;
  const char* name;
  int64_t p99;
  double weight;
  const char* profile; /* The path of a profile or a recording. */
  const char* group;
  double group_weight;
  int64_t memory;
  int64_t memory_limit;
  size_t queue;
  int when_full;
  int sms;
} infill_tenant_options;

/* `options` may be NULL. */
infill_status infill_tenant_add(infill_scheduler* scheduler, const infill_tenant_options* options,
                                infill_tenant** tenant);
/* Adds all the tenants of a TOML file, or none. */
infill_status infill_tenants_load(infill_scheduler* scheduler, const char* path);
infill_status infill_tenant_find(infill_scheduler* scheduler, const char* name,
                                 infill_tenant** tenant);
/* Valid as long as the handle. */
const char* infill_tenant_name(const infill_tenant* tenant);
/* Here and below, `ticket` may be NULL if it is not wanted. */
infill_status infill_tenant_leave(infill_tenant* tenant, int pending, infill_ticket** ticket);
/* The tenant does not leave. */
void infill_tenant_release(infill_tenant* tenant);

/* `stream` may be NULL. Memory stays until it is freed, or else until the tenant has left and all
 * its handles are released. */
infill_status infill_memory_allocate(infill_tenant* tenant, size_t bytes,
                                     struct CUstream_st* stream, void** address);
infill_status infill_memory_free(infill_tenant* tenant, void* address, struct CUstream_st* stream);
infill_status infill_memory_used(infill_tenant* tenant, int64_t* bytes);
infill_status infill_memory_reserve(infill_tenant* tenant, int64_t bytes,
                                    infill_reservation** reservation);
void infill_reservation_release(infill_reservation* reservation);

/* An allocator for a framework's own cache, with the signatures that PyTorch takes. It charges the
 * tenant to which the calling thread is routed (NULL for none), and returns NULL on failure. Work
 * that uses a block must have ended before it is freed, which any thread may do. */
void infill_memory_route(infill_tenant* tenant);
void* infill_routed_allocate(size_t bytes, int device, struct CUstream_st* stream);
void infill_routed_free(void* address, size_t bytes, int device, struct CUstream_st* stream);

/* Requests */

typedef struct infill_argument {
  const void* value;
  size_t size;
} infill_argument;

typedef struct infill_kernel {
  size_t struct_size;
  struct CUfunc_st* function;
  const infill_argument* arguments; /* Copied by the call. */
  size_t argument_count;

  uint32_t grid[3]; /* In y and z, and in all of `cluster`, 0 stands for 1. */
  uint32_t block[3];
  uint32_t cluster[3];
  int cooperative;
  size_t dynamic_shared;

  /* With any items it is elastic, and these take the place of the geometry. */
  int64_t elastic_items;
  uint32_t elastic_max_threads;
  uint32_t elastic_shared_per_thread;
} infill_kernel;

infill_status infill_prepare_kernel(infill_tenant* tenant, const infill_kernel* kernel);
infill_status infill_submit_kernels(infill_tenant* tenant, const infill_kernel* kernels,
                                    size_t count, infill_ticket** ticket);

/* Returns 0, or else fails its request. */
typedef int (*infill_closure)(struct CUstream_st* stream, void* data);
typedef void (*infill_release)(void* data);

/* `release` may be NULL. If not, it is called exactly once, even when this fails: after the
 * closure's work has ended, or when the closure will never run. */
infill_status infill_submit_closure(infill_tenant* tenant, infill_closure closure, void* data,
                                    infill_release release, infill_ticket** ticket);

/* Runs the closure once in the tenant's order, as none of its requests, and waits for that. What
 * CUPTI sees of the run becomes what the packer assumes of the tenant's closures. */
infill_status infill_closure_warm_up(infill_tenant* tenant, infill_closure closure, void* data);
/* Writes what CUPTI saw of the tenant's latest warm-up as a profile. INFILL_NOT_READY if none. */
infill_status infill_tenant_save_profile(infill_tenant* tenant, const char* path);

/* Returns how the request ended, or INFILL_NOT_READY after `limit`. A limit of 0 polls. Any
 * other is refused with INFILL_ERROR_INPUT in a closure that the request is queued behind. */
infill_status infill_ticket_wait(infill_ticket* ticket, int64_t limit);
/* Of a request that has succeeded, on CLOCK_MONOTONIC. Any of the three may be NULL. */
infill_status infill_ticket_times(infill_ticket* ticket, int64_t* submitted, int64_t* started,
                                  int64_t* finished);
/* 1 if that ended the request, and 0 if it had started. */
int infill_ticket_cancel(infill_ticket* ticket);

/* Called once, with how the request ended; infill_last_error has the message of a failure. */
typedef void (*infill_callback)(infill_status status, void* data);
infill_status infill_ticket_then(infill_ticket* ticket, infill_callback callback, void* data);

/* The request carries on. */
void infill_ticket_release(infill_ticket* ticket);

/* Captured requests. In both structs, `release` may be NULL. If not, it is called with `owner`
 * exactly once, even when the call fails: when the graph can no longer run, or the request has
 * ended. */

typedef struct infill_region {
  void* address;
  size_t bytes;
} infill_region;

typedef struct infill_graph_layout {
  size_t struct_size;
  const infill_region* inputs;
  size_t input_count;
  const infill_region* outputs;
  size_t output_count;
  void* owner;
  infill_release release;
} infill_graph_layout;

typedef struct infill_buffers {
  size_t struct_size;
  const void* const* inputs;
  size_t input_count;
  void* const* outputs;
  size_t output_count;
  struct CUevent_st* ready;
  void* owner;
  infill_release release;
} infill_buffers;

infill_status infill_capture_stream(infill_tenant* tenant, struct CUstream_st** stream);
/* `layout` and `buffers` may be NULL for a graph without inputs and outputs. */
infill_status infill_graph_capture(infill_tenant* tenant, infill_closure closure, void* data,
                                   const infill_graph_layout* layout, infill_graph** graph);
infill_status infill_graph_adopt(infill_tenant* tenant, struct CUgraph_st* cuda_graph,
                                 const infill_graph_layout* layout, infill_graph** graph);
infill_status infill_graph_warm_up(infill_tenant* tenant, infill_graph* graph);
/* How many nodes each piece has. `count` is the room in `nodes`, which may be NULL, and then the
 * number of pieces. */
infill_status infill_graph_pieces(infill_graph* graph, size_t* nodes, size_t* count);
infill_status infill_submit_graph(infill_tenant* tenant, infill_graph* graph,
                                  const infill_buffers* buffers, infill_ticket** ticket);
void infill_graph_release(infill_graph* graph);

/* Submits that can be interrupted. Where the plain one would block, these accept nothing: they wait
 * until there is room or `limit` has passed, and return INFILL_NOT_READY. The caller can then look
 * at its signals and try again. `release` is called as after any failure. */

infill_status infill_try_submit_kernels(infill_tenant* tenant, const infill_kernel* kernels,
                                        size_t count, int64_t limit, infill_ticket** ticket);
infill_status infill_try_submit_closure(infill_tenant* tenant, infill_closure closure, void* data,
                                        infill_release release, int64_t limit,
                                        infill_ticket** ticket);
infill_status infill_try_submit_graph(infill_tenant* tenant, infill_graph* graph,
                                      const infill_buffers* buffers, int64_t limit,
                                      infill_ticket** ticket);

#ifdef __cplusplus
}
#endif

#endif
