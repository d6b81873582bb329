/* A temperature logger for an ATmega328P: wake, read the sensor, send the reading, sleep. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/delay.h>

#define SENSOR_POWER _BV(PB0)
#define RADIO_POWER _BV(PB1)
#define RADIO_DATA _BV(PB2)

#define SENSOR_WARM_UP_MS 30
#define BIT_MS 2

EMPTY_INTERRUPT(WDT_vect)

static uint16_t convert(void) {
    ADCSRA |= _BV(ADSC);
    loop_until_bit_is_clear(ADCSRA, ADSC);
    return ADC;
}

static uint16_t read_adc(void) {
    ADCSRA = _BV(ADEN) | _BV(ADPS1) | _BV(ADPS0);
    uint16_t reading = convert();
    ADCSRA = 0;
    return reading;
}

static uint16_t read_sensor(void) {
    PORTB |= SENSOR_POWER;
    _delay_ms(SENSOR_WARM_UP_MS);
    uint16_t reading = read_adc();
    PORTB &= ~SENSOR_POWER;
    return reading;
}

static void send(uint16_t word) {
    PORTB |= RADIO_POWER;
    for (uint8_t bit = 0; bit < 16; bit++, word >>= 1) {
        PORTB = word & 1 ? PORTB | RADIO_DATA : PORTB & ~RADIO_DATA;
        _delay_ms(BIT_MS);
    }
    PORTB &= ~(RADIO_POWER | RADIO_DATA);
}

static void sleep_a_quarter_second(void) {
    cli();
    wdt_reset();
    WDTCSR = _BV(WDCE) | _BV(WDE);
    WDTCSR = _BV(WDIE) | _BV(WDP2);
    sei();
    set_sleep_mode(SLEEP_MODE_PWR_DOWN);
    sleep_mode();
    wdt_disable();
}

int main(void) {
    DDRB = SENSOR_POWER | RADIO_POWER | RADIO_DATA;
    ADMUX = _BV(REFS0);
    for (;;) {
        send(read_sensor());
        sleep_a_quarter_second();
    }
}
