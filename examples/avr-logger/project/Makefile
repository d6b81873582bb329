# The emulated board runs whatever file has this name. ampdiff sets AMPDIFF_PROJECT to your own checkout.
AMPDIFF_PROJECT ?= .
BOARD_FLASH = $(AMPDIFF_PROJECT)/bench/run/flash.elf

build/logger.elf: src/main.c
	mkdir -p build
	avr-gcc -mmcu=atmega328p -DF_CPU=1000000UL -std=gnu11 -Os -Wall -Werror -o $@ $<

# With a real board, this would run avrdude.
flash: build/logger.elf
	cp $< "$(BOARD_FLASH).new"
	mv "$(BOARD_FLASH).new" "$(BOARD_FLASH)"

bench/run/board: bench/board.c
	mkdir -p bench/run
	$(CC) -O2 -Wall -o $@ $< -lsimavr -lelf

board: bench/run/board
	exec bench/run/board bench/run/flash.elf bench/run/meter

.PHONY: flash board
