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

// The headers keep each predicate in a vector.
OPAQUE HVX_Vector greater(HVX_Vector a, HVX_Vector b) { return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VhVh(a, b), a, b); }

// Each bit of a byte of the result tells of one way from comparisons to a vector.
OPAQUE HVX_Vector tests(HVX_Vector a, HVX_Vector b) {
    HVX_VectorPred words = Q6_Q_vcmp_gt_VuwVuw(a, b), odd = Q6_Q_vand_VR(a, 0x01010101), any = Q6_Q_vand_VR(a, -1);
    return Q6_V_vand_QR(Q6_Q_and_QQ(words, odd), 0x01010101) | Q6_V_vand_QR(Q6_Q_or_QQ(words, odd), 0x02020202) |
           Q6_V_vand_QR(Q6_Q_xor_QQ(words, any), 0x04040404) | Q6_V_vand_QV(Q6_Q_not_Q(words), Q6_Vb_vsplat_R(8));
}

int main(void) {
    for (int i = 0; i < 128; i++) x[i] = i * 37 + 11, y[i] = i * 101 + 5;
    *(HVX_Vector *)out = blend(*(HVX_Vector *)x, *(HVX_Vector *)y);
    for (int i = 0; i < 128; i++) CHECK(out[i] == (x[i] > y[i] ? x[i] * y[i] >> 8 : (x[i] + y[i] + 1) >> 1));
    *(HVX_Vector *)out = greater(*(HVX_Vector *)x, *(HVX_Vector *)y);
    for (int i = 0; i < 128; i += 2) {
        int16_t left, right;
        memcpy(&left, x + i, 2), memcpy(&right, y + i, 2);
        CHECK(!memcmp(out + i, left > right ? x + i : y + i, 2));
    }
    x[5] = 0;
    *(HVX_Vector *)out = tests(*(HVX_Vector *)x, *(HVX_Vector *)y);
    for (int i = 0; i < 128; i++) {
        uint32_t left, right;
        memcpy(&left, x + i / 4 * 4, 4), memcpy(&right, y + i / 4 * 4, 4);
        int words = left > right, odd = x[i] & 1;
        CHECK(out[i] == ((words & odd) | (words | odd) << 1 | (words ^ !!x[i]) << 2 | !words << 3));
    }
    return passed();
}
