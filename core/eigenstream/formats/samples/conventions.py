"""What the usual names of Prometheus and Telegraf say about their series."""

from eigenstream.formats.samples.patterns import matcher

# Counters whose names do not end in `_total`. Many rise too seldom to be recognised by how they move.
is_known_counter = matcher(
    (
        *("*_seconds_sum", "*_seconds_count", "*_bytes_sum", "*_bytes_count"),
        *("node_vmstat_pg*", "node_vmstat_pswp*", "node_vmstat_oom_kill"),
        *("node_netstat_*_In*", "node_netstat_*_Out*", "node_netstat_TcpExt_*", "node_netstat_Udp*"),
        *("node_netstat_Tcp_*Opens", "node_netstat_Tcp_RetransSegs", "node_nf_conntrack_stat_*"),
        *("net.bytes_*", "net.packets_*", "net.err_*", "net.drop_*", "cpu.time_*", "swap.in", "swap.out"),
        *("diskio.*reads", "diskio.*writes", "diskio.*_bytes", "diskio.*_time"),
        *("kernel.context_switches", "kernel.interrupts", "kernel.processes_forked"),
    )
)

# The kernel fills and drops its caches as it likes. `MemAvailable` says whether memory is short.
is_cache = matcher(
    (
        "node_memory_Active*",
        "node_memory_Inactive*",
        "node_memory_*Reclaimable_bytes",
        "node_memory_Slab_bytes",
        "node_memory_Cached_bytes",
        "node_memory_Buffers_bytes",
        "node_memory_Mapped_bytes",
        "node_memory_MemFree_bytes",
    )
)

# Clocks, descriptions, and figures about the collecting itself. None says how the source is doing.
LEFT_OUT: dict[str, tuple[str, ...]] = {
    "prometheus": (
        "*:*",  # recording rules, which repeat other series
        *("*_info", "*_created", "*_timestamp", "*_timestamp_seconds", "*_start_time_seconds"),
        *("promhttp_*", "go_memstats_*", "go_gc_*", "*_scrape_collector_duration_seconds"),
        *("node_time_*", "node_timex_*", "node_boot_time_seconds"),
    ),
    "influx": ("system.uptime", "kernel.boot_time", "internal_*"),
    "otlp": ("otel.sdk.*", "*.uptime"),
    "json": (),
}

# An exporter speaks for something else, so these, which matter in an application, are about a bystander.
EXPORTER_MARK = "_exporter_build_info"
ABOUT_THE_EXPORTER = ("go_*", "process_*")
