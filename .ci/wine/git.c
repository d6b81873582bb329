/* Stands in for Git for Windows. Wine can start a Linux program, but can neither wait for it nor read its
 * output, so git.py leaves that in files. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

enum { NOT_STARTED = 127, POLL_MS = 3, LONGEST_PATH = 4096 };

static wchar_t stem[MAX_PATH];

static const wchar_t *named(const wchar_t *suffix) {
    static wchar_t path[2 * MAX_PATH];
    wcscpy(path, stem);
    return wcscat(path, suffix);
}

static void put(const wchar_t *text, FILE *file) {
    fwrite(text, sizeof *text, wcslen(text) + 1, file);
}

/* The folder, the number of arguments, the arguments, and then git's own variables. */
static void write_request(int count, wchar_t **arguments, wchar_t **variables) {
    wchar_t text[LONGEST_PATH];
    FILE *request = _wfopen(stem, L"wb");
    put(_wgetcwd(text, LONGEST_PATH), request);
    put(_itow(count - 1, text, 10), request);
    for (int index = 1; index < count; index++)
        put(arguments[index], request);
    for (; *variables; variables++)
        if (wcsncmp(*variables, L"GIT_", 4) == 0)
            put(*variables, request);
    fclose(request);
}

static void pass_on(const wchar_t *suffix, FILE *stream) {
    FILE *file = _wfopen(named(suffix), L"rb");
    _setmode(_fileno(stream), _O_BINARY);
    for (int byte; (byte = getc(file)) != EOF;)
        putc(byte, stream);
    fclose(file);
    DeleteFileW(named(suffix));
}

int wmain(int count, wchar_t **arguments, wchar_t **variables) {
    /* FOLDER and RELAY are Windows paths, which the build defines. */
    GetTempFileNameW(FOLDER, L"git", 0, stem);
    write_request(count, arguments, variables);

    wchar_t line[LONGEST_PATH] = L"git.py ";
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    if (!CreateProcessW(RELAY, wcscat(line, stem), NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process)) {
        fprintf(stderr, "git.py could not be started: error %lu\n", GetLastError());
        return NOT_STARTED;
    }
    FILE *ending;
    while (!(ending = _wfopen(named(L".code"), L"rb")))
        Sleep(POLL_MS);
    int code = getc(ending);
    fclose(ending);
    pass_on(L".out", stdout);
    pass_on(L".err", stderr);
    DeleteFileW(named(L".code"));
    DeleteFileW(stem);
    return code;
}
