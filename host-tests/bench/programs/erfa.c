// Finds where the Moon and the planets are, and converts between coordinates.
#include <erfa.h>

#include "prose.h"

int main(int argc, char **argv) {
  for (int round = 0; round < atoi(argv[1]); round++) {
    double sum = 0;
    for (int day = 0; day < 400; day++) {
      double motion[2][3], longitude, latitude, height;
      eraMoon98(2451545 + round, day, motion);
      sum += eraPm(motion[0]);
      for (int planet = 1; planet <= 8; planet++) {
        if (eraPlan94(2451545 + round, day, planet, motion)) return 1;
        eraSxp(7e6 / eraPm(motion[0]), motion[0], motion[0]);
        if (eraGc2gde(6378137, 0.00335, motion[0], &longitude, &latitude, &height)) return 1;
        sum += latitude;
      }
    }
    printf("%.6f\n", sum);
  }
}
