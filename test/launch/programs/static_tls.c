// A library that takes some of the loader's spare static TLS.
static __thread long words[2] __attribute__((tls_model("initial-exec")));

long* own_words(void) { return words; }
