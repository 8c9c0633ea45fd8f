/* A stand-in for libcuda, backed by files in $STAND_IN_DIR that processes map.
 *
 * It enforces the driver's documented rules: a current context, handles only of an allocation's base, no
 * opening of one's own handle or of one twice, memory that cannot be exported, and no freeing while another
 * process has it open. A broken rule fails the call and is written to $STAND_IN_DIR/violations.
 * With $STAND_IN_BYTES, all living processes share a card of that size.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
       INVALID_CONTEXT = 201, MAP_FAILED_ = 205, ALREADY_MAPPED = 208, ILLEGAL_ADDRESS = 700,
       NOT_SUPPORTED = 801 };
enum { FREE, OWN, POOLED, OPENED };
typedef uint64_t Pointer;
typedef struct { char reserved[64]; } Handle;
typedef struct { int zero, pid, serial, device; size_t size; } Name; /* Starts with NULs, as a real one may. */
typedef struct { int kind, descriptor; Pointer base; Name name; } Region;

static Region regions[4096];
static int initialized, spoilt, serial, contexts[16];
static __thread int depth, *stack[16]; /* Each thread has its own stack of contexts. */

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static void note(const char *file, const char *text) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN_DIR"), file);
    FILE *log = fopen(path, "a");
    fprintf(log, "%s\n", text);
    fclose(log);
}

static int broken(const char *rule, int code) { note("violations", rule); return code; }

#define NEED_CONTEXT if (!depth) return broken("no current context", INVALID_CONTEXT); if (spoilt) return ILLEGAL_ADDRESS; note("calls", __func__)

static Region *holding(Pointer pointer, size_t size) {
    for (Region *each = regions; each < regions + 4096; each++)
        if (each->kind && pointer >= each->base && pointer + size <= each->base + each->name.size) return each;
    return NULL;
}

static size_t in_use(void) {
    size_t total = 0;
    DIR *folder = opendir(getenv("STAND_IN_DIR"));
    struct stat status;
    int pid;
    for (struct dirent *file; (file = readdir(folder));)
        if (sscanf(file->d_name, "memory-%d", &pid) == 1 && !kill(pid, 0) && !fstatat(dirfd(folder), file->d_name, &status, 0))
            total += status.st_size;
    closedir(folder);
    return total;
}

static int map(Pointer *pointer, Name name, int kind) {
    char path[4096];
    snprintf(path, sizeof path, "%s/memory-%d-%d", getenv("STAND_IN_DIR"), name.pid, name.serial);
    int descriptor = open(path, kind == OPENED ? O_RDWR : O_RDWR | O_CREAT, 0600);
    if (descriptor < 0) return broken("opened a handle whose memory is freed", MAP_FAILED_);
    if (kind == OPENED) flock(descriptor, LOCK_SH); /* As with the driver, a death lets go of it. */
    else if (ftruncate(descriptor, name.size)) return OUT_OF_MEMORY;
    Region *region = regions;
    while (region->kind) region++;
    *pointer = (Pointer)mmap(NULL, name.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    *region = (Region){kind, descriptor, *pointer, name};
    return OK;
}

static int unmap(Region *region) {
    munmap((void *)region->base, region->name.size);
    close(region->descriptor);
    region->kind = FREE;
    return OK;
}

int cuInit(unsigned flags) { return (initialized = setting("STAND_IN_GPUS", 1) > 0) ? OK : NO_DEVICE; }
int cuGetErrorName(int code, const char **name) { *name = code == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR"; return OK; }
int cuDeviceGetCount(int *count) { *count = setting("STAND_IN_GPUS", 1); return initialized ? OK : NOT_INITIALIZED; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal < setting("STAND_IN_GPUS", 1) ? OK : INVALID_DEVICE; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, 0, 16); uuid[15] = device; return OK; }
int cuDeviceTotalMem_v2(size_t *size, int device) { *size = setting("STAND_IN_BYTES", 0) ?: 80UL << 30; return OK; }
int cuDevicePrimaryCtxRetain(int **context, int device) { *(*context = contexts + device) = device; return OK; }
int cuCtxPushCurrent_v2(int *context) { stack[depth++] = context; return OK; }
int cuCtxPopCurrent_v2(int **context) { return depth ? (*context = stack[--depth], OK) : INVALID_CONTEXT; }
int cuCtxSynchronize(void) { NEED_CONTEXT; return OK; }

/* What a framework's allocator gets from the virtual-memory API or a stream-ordered pool, or from cuMemAlloc. */
int standInAllocate(Pointer *pointer, size_t size, int pooled) {
    NEED_CONTEXT;
    if (setting("STAND_IN_BYTES", 0) && in_use() + size > setting("STAND_IN_BYTES", 0)) return OUT_OF_MEMORY;
    return size ? map(pointer, (Name){0, getpid(), ++serial, *stack[depth - 1], size}, pooled ? POOLED : OWN) : INVALID_VALUE;
}

int cuMemAlloc_v2(Pointer *pointer, size_t size) {
    NEED_CONTEXT;
    int code = setting("STAND_IN_FULL", 0) ? OUT_OF_MEMORY : standInAllocate(pointer, size, 0);
    if (code == OK) memset((void *)*pointer, rand() | 1, size); /* Fresh memory is not zero, nor alike. */
    return code;
}

/* What an illegal address in a kernel does: every later call in this process fails. */
int standInSpoil(void) { return spoilt = 1, OK; }

int cuMemsetD8_v2(Pointer pointer, unsigned char value, size_t size) {
    NEED_CONTEXT;
    if (!holding(pointer, size)) return broken("filled outside an allocation", INVALID_VALUE);
    memset((void *)pointer, value, size);
    return OK;
}

int cuMemFree_v2(Pointer pointer) {
    NEED_CONTEXT;
    Region *region = holding(pointer, 1);
    if (!region || region->base != pointer || region->kind == OPENED) return broken("freed what it did not allocate", INVALID_VALUE);
    if (flock(region->descriptor, LOCK_EX | LOCK_NB)) return broken("freed while another process has it open", INVALID_VALUE);
    char path[4096];
    snprintf(path, sizeof path, "%s/memory-%d-%d", getenv("STAND_IN_DIR"), region->name.pid, region->name.serial);
    unlink(path);
    return unmap(region);
}

int cuPointerGetAttribute(void *data, int attribute, Pointer pointer) {
    NEED_CONTEXT;
    Region *region = holding(pointer, 1);
    if (attribute != 10 || !region) return INVALID_VALUE;
    *(unsigned *)data = region->kind == OWN;
    return OK;
}

int cuMemGetAddressRange_v2(Pointer *base, size_t *size, Pointer pointer) {
    NEED_CONTEXT;
    Region *region = holding(pointer, 1);
    if (!region) return broken("asked the range of an unknown pointer", INVALID_VALUE);
    *base = region->base, *size = region->name.size;
    return OK;
}

int cuMemcpyDtoD_v2(Pointer to, Pointer from, size_t size) {
    NEED_CONTEXT;
    if (!holding(to, size) || !holding(from, size)) return broken("copied outside an allocation", INVALID_VALUE);
    memcpy((void *)to, (void *)from, size);
    return OK;
}

int cuMemcpyDtoH_v2(void *to, Pointer from, size_t size) {
    NEED_CONTEXT;
    if (!holding(from, size)) return broken("copied outside an allocation", INVALID_VALUE);
    memcpy(to, (void *)from, size);
    return OK;
}

int cuMemcpyHtoD_v2(Pointer to, const void *from, size_t size) {
    NEED_CONTEXT;
    if (!holding(to, size)) return broken("copied outside an allocation", INVALID_VALUE);
    memcpy((void *)to, from, size);
    return OK;
}

int cuIpcGetMemHandle(Handle *handle, Pointer pointer) {
    NEED_CONTEXT;
    Region *region = holding(pointer, 1);
    if (setting("STAND_IN_NO_IPC", 0)) return NOT_SUPPORTED;
    if (!region || region->base != pointer) return broken("exported an interior pointer", INVALID_VALUE);
    if (region->kind != OWN) return broken("exported memory that cannot be exported", INVALID_VALUE);
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &region->name, sizeof(Name));
    return OK;
}

int cuIpcOpenMemHandle_v2(Pointer *pointer, Handle handle, unsigned flags) {
    NEED_CONTEXT;
    Name name;
    memcpy(&name, &handle, sizeof name);
    if (flags != 1) return broken("opened without CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS", INVALID_VALUE);
    if (name.pid == getpid()) return broken("opened its own handle", INVALID_CONTEXT);
    if (name.device != *stack[depth - 1]) return broken("opened another GPU's handle", INVALID_CONTEXT);
    for (Region *each = regions; each < regions + 4096; each++)
        if (each->kind == OPENED && !memcmp(&each->name, &name, sizeof name)) return broken("opened a handle twice", ALREADY_MAPPED);
    return map(pointer, name, OPENED);
}

int cuIpcCloseMemHandle(Pointer pointer) {
    NEED_CONTEXT;
    Region *region = holding(pointer, 1);
    if (!region || region->base != pointer || region->kind != OPENED) return broken("closed what it did not open", INVALID_VALUE);
    return unmap(region);
}
