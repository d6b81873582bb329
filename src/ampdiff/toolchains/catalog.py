"""The toolchains that `init` knows, and the variables that they read."""

from pathlib import Path

from ampdiff.toolchains import arduino, cmake, esp_idf, luatos, make, platformio, zephyr
from ampdiff.toolchains.base import Toolchain

#: The more particular first: a PlatformIO project may hold ESP-IDF's files, and that one CMake's.
TOOLCHAINS = tuple(module.TOOLCHAIN for module in (platformio, esp_idf, zephyr, arduino, luatos, cmake, make))

#: Those that say where a toolchain is. Whole names, since a prefix would also match a secret such as a token.
VARIABLES = (
    *("PLATFORMIO_CORE_DIR", "PLATFORMIO_PACKAGES_DIR", "PLATFORMIO_PLATFORMS_DIR"),
    *("IDF_PATH", "IDF_TOOLS_PATH", "IDF_PYTHON_ENV_PATH", "IDF_CCACHE_ENABLE", "ESP_IDF_VERSION"),
    *("ESP_ROM_ELF_DIR", "OPENOCD_SCRIPTS"),
    *("ZEPHYR_BASE", "ZEPHYR_SDK_INSTALL_DIR", "ZEPHYR_TOOLCHAIN_VARIANT", "GNUARMEMB_TOOLCHAIN_PATH"),
    *("ARDUINO_CONFIG_FILE", "ARDUINO_DIRECTORIES_DATA", "ARDUINO_DIRECTORIES_USER"),
    *("CMAKE_GENERATOR", "CMAKE_PREFIX_PATH", "CMAKE_TOOLCHAIN_FILE", "PICO_SDK_PATH", "PICO_TOOLCHAIN_PATH"),
    *("CC", "CXX", "CROSS_COMPILE"),
)


def recognise(folder: Path) -> Toolchain | None:
    return next((toolchain for toolchain in TOOLCHAINS if toolchain.recognises(folder)), None)
