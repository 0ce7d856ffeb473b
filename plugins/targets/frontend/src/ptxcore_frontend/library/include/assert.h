// In place of the C library's, whose failure handler device code cannot call.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : (printf("%s:%d: assertion failed: %s\n", __FILE_NAME__, __LINE__, #__VA_ARGS__), __trap()))
#endif
