/* A static glibc would load the host's own resolver plugins, and with them a second C library of another version.
   So names are looked up as Go's programs do it: in /etc/hosts, and in the DNS. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_resolvers(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
