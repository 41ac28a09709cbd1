// Stands in for libcuda: one card that can be listed but not opened. Variables say what it reports.
// With STUB defined, it is the toolkit's stub.

#include <stdlib.h>
#include <string.h>

enum { STUB_LIBRARY = 34, DEVICES_UNAVAILABLE = 46, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static int setting(const char *name) { return atoi(getenv(name)); }

#ifdef STUB
int cuInit(unsigned flags) { return STUB_LIBRARY; }
int cuDeviceGetCount(int *count) { return STUB_LIBRARY; }
#else
int cuInit(unsigned flags) { return setting("MOCK_INIT"); }
int cuDriverGetVersion(int *version) { *version = setting("MOCK_VERSION"); return 0; }
int cuGetErrorString(int error, const char **text) { *text = "the mock refuses"; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Mock card"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1 << 30; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return DEVICES_UNAVAILABLE; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int card = setting("MOCK_CARD");
    *value = attribute == CAPABILITY_MAJOR ? card / 10 : attribute == CAPABILITY_MINOR ? card % 10 : 1;
    return 0;
}
#endif
