/* A board and its meter. simavr runs the firmware in real time, and a model turns the chip's state into a current,
 * which is printed to a pty. Usage: board FIRMWARE.elf PORT
 *
 * The currents are round figures of the right size. They are not measurements of any part. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

#define CLOCK_HZ 1000000
#define SAMPLE_HZ 500
#define CYCLES_A_SAMPLE (CLOCK_HZ / SAMPLE_HZ)

/* Addresses in the ATmega328P's data space, and bits in those registers. */
enum { PORTB = 0x25, SMCR = 0x53, ADCSRA = 0x7A };
enum { SENSOR_POWER = 0x01, RADIO_POWER = 0x02, SLEEP_MODE = 0x0E, POWER_DOWN = 0x04, ADC_ENABLED = 0x80 };

static const double RUNNING_UA = 500, IDLE_UA = 100, POWER_DOWN_UA = 4;
static const double ADC_UA = 90, SENSOR_UA = 300, RADIO_UA = 2000;
/* The meter's noise, as a share of its reading. */
static const double NOISE = 0.01;

static double current_ua(const avr_t *avr) {
    double total = RUNNING_UA;
    if (avr->state == cpu_Sleeping)
        total = (avr->data[SMCR] & SLEEP_MODE) == POWER_DOWN ? POWER_DOWN_UA : IDLE_UA;
    if (avr->data[ADCSRA] & ADC_ENABLED)
        total += ADC_UA;
    if (avr->data[PORTB] & SENSOR_POWER)
        total += SENSOR_UA;
    if (avr->data[PORTB] & RADIO_POWER)
        total += RADIO_UA;
    return total;
}

/* simavr skips a sleep up to its next timer, so one must fall due at each sample. */
static avr_cycle_count_t take_sample(avr_t *avr, avr_cycle_count_t when, void *sample_ua) {
    *(double *)sample_ua = current_ua(avr);
    return when + CYCLES_A_SAMPLE;
}

/* Time is kept in wait_for_next_sample alone. */
static void do_not_wait(avr_t *avr, avr_cycle_count_t cycles) {}

static void wait_for_next_sample(struct timespec *due) {
    due->tv_nsec += 1000000000 / SAMPLE_HZ;
    due->tv_sec += due->tv_nsec / 1000000000;
    due->tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static int open_port(const char *link) {
    int port = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    struct termios settings;
    if (port < 0 || grantpt(port) || unlockpt(port) || tcgetattr(port, &settings))
        fail("pty");
    cfmakeraw(&settings);
    unlink(link);
    if (tcsetattr(port, TCSANOW, &settings) || symlink(ptsname(port), link))
        fail(link);
    return port;
}

/* A flash renames a new file into place. */
static int was_flashed(const char *path) {
    static struct stat last;
    struct stat now;
    if (stat(path, &now) || (now.st_ino == last.st_ino && !memcmp(&now.st_mtim, &last.st_mtim, sizeof now.st_mtim)))
        return 0;
    last = now;
    return 1;
}

static avr_t *boot(const char *path, double *sample_ua) {
    elf_firmware_t firmware = {0};
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    if (!avr || avr_init(avr) || elf_read_firmware(path, &firmware))
        fail(path);
    firmware.frequency = CLOCK_HZ;
    firmware.vcc = firmware.avcc = firmware.aref = 3000;
    avr_load_firmware(avr, &firmware);
    avr->sleep = do_not_wait;
    avr_cycle_timer_register(avr, CYCLES_A_SAMPLE, take_sample, sample_ua);
    return avr;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("Usage: board FIRMWARE.elf PORT\n", stderr);
        return 2;
    }
    int port = open_port(arguments[2]);
    printf("The meter is on %s. Its currents are modelled. Ctrl-C ends it.\n", arguments[2]);
    fflush(stdout);

    avr_t *avr = NULL;
    double sample_ua;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (;;) {
        if (was_flashed(arguments[1])) {
            if (avr)
                avr_terminate(avr);
            avr = boot(arguments[1], &sample_ua);
        }
        sample_ua = 0;
        while (avr && !sample_ua && (avr->state == cpu_Running || avr->state == cpu_Sleeping))
            avr_run(avr);
        /* An empty or crashed chip runs through its flash. */
        if (!sample_ua)
            sample_ua = RUNNING_UA;
        wait_for_next_sample(&due);
        /* With nobody reading, the line is lost, as on a serial port. */
        dprintf(port, "%.2f uA\n", sample_ua * (1 + NOISE * (2 * drand48() - 1)));
    }
}
