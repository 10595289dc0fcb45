/* The daemon's small parsers and encoders, at the edges that HTTP tests cannot aim at. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/machine.h"
#include "daemon/base/mappings.h"
#include "daemon/base/pieces.h"
#include "daemon/base/text.h"
#include "daemon/base/threads/parallel.h"
#include "daemon/http/access.h"
#include "daemon/http/body.h"
#include "daemon/routes/form.h"
#include "tests/daemon/support.h"

static void quantities_take_units(void **state)
{
    (void)state;
    static const struct {
        const char *flag, *text;
        uint64_t value; /* 0: refused */
    } cases[] = {
        { "max-upload", "17", 17 },   { "max-upload", "1.5KiB", 1536 },
        { "max-upload", "2mb", 2e6 }, { "max-upload", "-1", 0 },
        { "max-upload", "nan", 0 },   { "max-upload", "1e30", 0 },
        { "max-upload", "5s", 0 },    { "max-time", "2", 2000 },
        { "max-time", "250ms", 250 }, { "max-time", "7d", 604800000 },
        { "workers", "0", 0 },        { "workers", "1.5", 0 },
        { "workers", "", 0 },
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_config config = { 0 };
        qd_error error;
        const qd_flag *flag = qd_flag_find(QD_FLAGS_SERVE, cases[i].flag);
        bool taken = qd_config_set(&config, flag, cases[i].text, &error);
        assert_int_equal(taken, cases[i].value > 0);
        if (taken)
            assert_int_equal(config.max_upload + config.max_time, cases[i].value);
        else
            assert_non_null(strstr(error.detail, cases[i].flag));
    }
}

static void cleaned_text_is_printable_utf8(void **state)
{
    (void)state;
    char text[] = "é\x1b[\n\xc0\xaf|\xed\xa0\x80|\xc2\x9b|😀\xe2\x82";
    qd_text_clean(text);
    assert_string_equal(text, "é?[???|???|??|😀??");
}

static void a_body_reads_the_same_in_blocks_of_any_size(void **state)
{
    (void)state;
    static const char expected[] = "<<YWJjZGVmZ2hpag==>";
    const qp_bytes pieces[] = { QD_BYTES("<<"),  QD_BYTES("a"),      QD_BYTES(""),
                                QD_BYTES("bcd"), QD_BYTES("efghij"), QD_BYTES(">") };
    const qd_section sections[] = { QD_PLAIN(pieces),
                                    { pieces + 1, 4, true },
                                    QD_PLAIN(pieces + 5) };
    for (size_t block = 4; block < 24; block++) {
        char out[64] = "";
        qd_body body;
        qd_body_init(&body, sections, QD_COUNT(sections));
        assert_int_equal(body.size, strlen(expected));
        while (body.position < body.size)
            assert_true(qd_body_read(&body, out + body.position, block) > 0);
        assert_string_equal(out, expected);
    }
}

static void a_form_is_read_whole_or_refused(void **state)
{
    (void)state;
    static const char type[] = "Multipart/Form-Data; charset=utf-8; boundary=\"b;\"";
    static const char whole[] =
        "preamble\r\n--b;\r\ncontent-disposition: form-data; filename=\"; name=x\"; name=model\r\n"
        "\r\na\r\n--\0z\r\n--b;\r\nContent-Disposition: form-data; "
        "name=\"ranges\"\r\n\r\n\r\n--b;--";
    for (size_t size = 1; size < sizeof whole; size++) {
        uint8_t *exact = memcpy(malloc(size), whole, size);
        qd_form form;
        qd_error error;
        bool taken = qd_form_read(&form, type, (qp_bytes){ exact, size }, &error);
        assert_int_equal(taken, size == sizeof whole - 1);
        if (taken) {
            assert_int_equal(form.inputs.files[QD_INPUT_MODEL].size, 7);
            assert_memory_equal(form.inputs.files[QD_INPUT_MODEL].data, "a\r\n--\0z", 7);
            assert_true(form.inputs.files[QD_INPUT_RANGES].data &&
                        form.inputs.files[QD_INPUT_RANGES].size == 0);
        }
        free(exact);
    }
}

static void beyond_loopback_a_token_or_consent_is_needed(void **state)
{
    (void)state;
    qd_config config;
    qd_error error;
    qd_config_init(&config);
    assert_null(qd_access_new(&config, NULL, false, &error));
    assert_non_null(strstr(error.detail, "--no-auth"));
    assert_null(qd_access_new(&config, "  ", false, &error));

    qd_caller by_name = { .host = "quantd.internal:8421" };
    qd_access *access = qd_access_new(&config, "secret", false, &error);
    assert_false(qd_access_check(access, &by_name, &error));
    qd_access_free(access);

    config.no_auth = true;
    access = qd_access_new(&config, NULL, false, &error);
    assert_true(qd_access_check(access, &by_name, &error));
    by_name.origin = "https://elsewhere.example";
    assert_false(qd_access_check(access, &by_name, &error));
    qd_access_free(access);
}

static void write_under(fixture *f, const char *name, const char *text)
{
    char path[PATH_MAX];
    char copy[PATH_MAX];
    assert_done(qd_path_join(path, f->folder.path, name, &f->error));
    QD_COPY(copy, path);
    assert_done(qd_folder_make(dirname(copy), &f->error));
    qp_bytes bytes = { (const uint8_t *)text, strlen(text) };
    assert_done(qd_file_replace(path, &bytes, 1, QD_ATOMIC, &f->error));
}

static void the_lowest_limit_of_a_cgroup_and_its_parents_counts(void **state)
{
    fixture *f = *state;
    const char *root = f->folder.path;
    uint64_t processors = qd_machine_processors(root);
    assert_int_equal(qd_machine_memory(root), uv_get_total_memory());

    write_under(f, "proc/self/cgroup", "0::/system.slice/quantd.service\n");
    write_under(f, "sys/fs/cgroup/system.slice/quantd.service/memory.max", "max\n");
    write_under(f, "sys/fs/cgroup/system.slice/memory.max", "4000000\n");
    write_under(f, "sys/fs/cgroup/memory.max", "9000000\n");
    assert_int_equal(qd_machine_memory(root), 4000000);
    const struct {
        const char *quota;
        uint64_t processors;
    } cases[] = { { "max 100000\n", processors },
                  { "10000 100000\n", 1 },
                  { "50000 50000\n", 1 },
                  { "150000 100000\n", processors < 2 ? processors : 2 } };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        write_under(f, "sys/fs/cgroup/system.slice/quantd.service/cpu.max", cases[i].quota);
        assert_int_equal(qd_machine_processors(root), cases[i].processors);
    }
}

static void a_container_finds_its_cgroup_of_version_1_at_the_top(void **state)
{
    fixture *f = *state;
    write_under(f, "proc/self/cgroup",
                "5:cpuset:/\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n");
    write_under(f, "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000\n");
    write_under(f, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    write_under(f, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "200000\n");
    assert_int_equal(qd_machine_memory(f->folder.path), 5000000);
    assert_int_equal(qd_machine_processors(f->folder.path), 1);
}

typedef struct meeting {
    atomic_int idle_workers, arrived, runs[8];
} meeting;

/* The first task frees a worker. The next two end only when they run at the same time. */
static void meet(void *data, size_t index)
{
    meeting *shared = data;
    shared->runs[index]++;
    if (index == 0)
        shared->idle_workers++;
    if (index == 1 || index == 2) {
        shared->arrived++;
        assert_eventually(shared->arrived == 2);
    }
}

static void a_worker_that_falls_idle_joins_a_batch_that_has_begun(void **state)
{
    (void)state;
    meeting shared = { 0 };
    qd_parallel(&shared.idle_workers, meet, &shared, QD_COUNT(shared.runs));
    for (size_t i = 0; i < QD_COUNT(shared.runs); i++)
        assert_int_equal(shared.runs[i], 1);
    assert_int_equal(shared.idle_workers, 1);
}

static long resident_file_pages(void)
{
    qd_error error;
    char *text = qd_file_read_text("/proc/self/statm", &error), *rest = text;
    long pages = 0;
    for (int field = 0; field < 3; field++)
        pages = strtol(rest, &rest, 10);
    free(text);
    return pages;
}

static void an_unloaded_mapping_leaves_the_process_and_reads_the_same(void **state)
{
    (void)state;
    enum { SIZE = 16 << 20 };
    qd_error error;
    qd_content content;
    int descriptor = memfd_create("mapped", 0);
    assert_int_equal(pwrite(descriptor, "x", 1, SIZE - 1), 1);
    assert_true(qd_content_load(&content, descriptor, "mapped", &error));
    close(descriptor);
    qd_content_prefault(&content);
    long before = resident_file_pages();
    qd_mappings_unload();
    assert_true(before - resident_file_pages() > SIZE / 2 / sysconf(_SC_PAGESIZE));
    assert_int_equal(content.bytes.data[SIZE - 1], 'x');
    qd_content_release(&content);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_take_units),
        cmocka_unit_test(cleaned_text_is_printable_utf8),
        cmocka_unit_test(a_body_reads_the_same_in_blocks_of_any_size),
        cmocka_unit_test(a_form_is_read_whole_or_refused),
        cmocka_unit_test(a_worker_that_falls_idle_joins_a_batch_that_has_begun),
        cmocka_unit_test(an_unloaded_mapping_leaves_the_process_and_reads_the_same),
        STORE_TEST(the_lowest_limit_of_a_cgroup_and_its_parents_counts),
        STORE_TEST(a_container_finds_its_cgroup_of_version_1_at_the_top),
        cmocka_unit_test(beyond_loopback_a_token_or_consent_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
