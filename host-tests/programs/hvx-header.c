// Code that is written against the HVX headers, beside the same in plain C.
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "check.h"

static _Alignas(128) uint8_t x[128], y[128], out[128];

// Where x is greater, the high byte of the product, and elsewhere the rounded mean.
OPAQUE HVX_Vector blend(HVX_Vector a, HVX_Vector b) {
    HVX_VectorPair products = Q6_Wuh_vmpy_VubVub(a, b);
    HVX_Vector high = Q6_Vb_vshuffo_VbVb(Q6_V_hi_W(products), Q6_V_lo_W(products));
    return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(a, b), high, Q6_Vub_vavg_VubVub_rnd(a, b));
}

int main(void) {
    for (int i = 0; i < 128; i++) x[i] = i * 37 + 11, y[i] = i * 101 + 5;
    *(HVX_Vector *)out = blend(*(HVX_Vector *)x, *(HVX_Vector *)y);
    for (int i = 0; i < 128; i++) CHECK(out[i] == (x[i] > y[i] ? x[i] * y[i] >> 8 : (x[i] + y[i] + 1) >> 1));
    return passed();
}
