/* Makes the real UCX call its TCP device railN the RDMA port mlx5_N:1. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* Set by the test: UCX will not start on a list of cards. */
int cards_are_refused;

void ucp_context_print_info(const ucp_context_h context, FILE *to)
{
    char *text;
    size_t length;
    FILE *real = open_memstream(&text, &length);
    REAL(ucp_context_print_info)(context, real);
    fclose(real);
    const char *rest = text;
    for (const char *rail; (rail = strstr(rest, "/rail")); rest = rail + strlen("/railN"))
        fprintf(to, "%.*s/mlx5_%c:1", (int)(rail - rest), rest, rail[strlen("/rail")]);
    fputs(rest, to);
    free(text);
}

ucs_status_t ucp_config_modify(ucp_config_t *config, const char *name, const char *value)
{
    if (strcmp(name, "NET_DEVICES") != 0 || !strstr(value, "mlx5_"))
        return REAL(ucp_config_modify)(config, name, value);
    if (cards_are_refused)
        return UCS_ERR_NO_DEVICE;
    char rails[64] = "";
    for (const char *card = value; (card = strstr(card, "mlx5_")); card++)
        sprintf(rails + strlen(rails), ",rail%c", card[strlen("mlx5_")]);
    return REAL(ucp_config_modify)(config, name, rails + 1);
}
