"""The one table of names that released versions had and today's code does not."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpudeck._compat import conversions

Conversion = Callable[..., object]


class OldModule(NamedTuple):
    """Where a released module is now, if it has moved, and what its names have become.

    A key of `names` has one of three forms. In the last two, `Class` and `function` are
    today's names.

    - `Name` gives today's name in the same module, or `module:Name` in another.
    - `Class.member` gives today's name of a method or an attribute, or the old method itself.
    - `function(argument)` gives today's name of the argument, or a function that converts its
      value. A class stands for its constructor.
    """

    moved_to: str = ""
    names: Mapping[str, str | Conversion] = {}


OLD_MODULES = {
    "checks.copying": OldModule(
        names={"brings_accelerate_config": "launchers.accelerate:brings_accelerate_config"}
    ),
    "checks.desktop": OldModule(
        names={"history_unavailable(trouble)": "problem", "settings_unusable(trouble)": "problem"}
    ),
    "checks.engines": OldModule(
        "_compat.adapters",
        {
            "FIRST_WITH_NO_SSH": "launchers.deepspeed:FIRST_WITH_NO_SSH",
            "check_accelerate_config": "launchers.accelerate:check_accelerate_config",
            "check_accelerate_modes": "launchers.accelerate:check_accelerate_modes",
        },
    ),
    "checks.hardware": OldModule(
        names={
            "LOADED_PCT": "checks.pcie:LOADED_PCT",
            "check_gpus_sound(recall)": "history",
            "check_gpu_count(recall)": "history",
        }
    ),
    "checks.health": OldModule(
        names={"RECALLING_CHECKS": "HISTORY_CHECKS", "check_health(recall)": "history"}
    ),
    "checks.holding": OldModule(
        names={"holds_on(recall)": "history", "check_held_idle(recall)": "history"}
    ),
    "checks.incidents": OldModule(names={"check_incidents(part)": conversions.with_reason_code}),
    "checks.variables": OldModule(
        names={"ENGINE_SETS_RANKS": "_compat.adapters:ENGINE_SETS_RANKS"}
    ),
    "checks.xids": OldModule(
        names={
            "MOST_SHOWN": "MAX_SHOWN",
            "with_recalled_xids": "with_stored_xids",
            "with_stored_xids(recall)": "history",
        }
    ),
    "cli.commands": OldModule(names={"usage": "cli.report_commands:usage"}),
    "cli.completion": OldModule(names={"MOST_RUNS": "MAX_RUNS"}),
    "cli.documents": OldModule(
        names={"of_standing": "of_tracked_finding", "of_tracked_finding(standing)": "tracked"}
    ),
    "cli.launch": OldModule(names={"copy": "cli.copying:copy"}),
    "cli.runs": OldModule(
        names={
            "find_run": "_compat.adapters:find_run",
            "current_run": "_compat.adapters:current_run",
            "metrics_of_run": "cli.metrics:metrics_of_run",
            "metrics_of_file": "cli.metrics:metrics_of_file",
            "causes_of": "cli.explain:causes_of",
            "causes_in_file": "services.runs.explanation:explain_file",
            "show_causes": "cli.explain:show_causes",
        }
    ),
    "cli.usage": OldModule(names={"DAY_S": "model.usage:DAY_S", "show": "cli.usage_tables:show"}),
    "demo.hosts": OldModule(names={"Card": "GpuModel"}),
    "demo.lab": OldModule(names={"SimulatedConnector.shipment": "bundle"}),
    "gui.application": OldModule(names={"BETWEEN_CHORES_MS": "IDLE_DELAY_MS"}),
    "gui.bridge": OldModule(
        names={
            "Chore": "BackgroundTask",
            "Bridge.chores_changed": "tasks_changed",
            "Bridge.run(chore)": "task",
            "Bridge.cancel(chore)": "task",
            "Bridge.chores": "tasks",
        }
    ),
    "gui.fleet.card": OldModule(names={"Card": "HostCard"}),
    "gui.fleet.grid_view": OldModule(names={"MOST_IN_SIGHT": "MAX_IN_SIGHT"}),
    "gui.fleet.page": OldModule(names={"MOST_CARDS": "MAX_CARDS"}),
    "gui.health.finding_panel": OldModule(
        names={
            "MOST_HOSTS": "MAX_HOSTS",
            "FindingPanel.show_standing": "show_tracked",
            "FindingPanel.show_tracked(standing)": "tracked",
        }
    ),
    "gui.health.findings_list": OldModule(
        names={"standing_mark": "tracked_mark", "tracked_mark(standing)": "tracked"}
    ),
    "gui.health.timeline_view": OldModule(names={"MOST": "MAX_EVENTS"}),
    "gui.hosts.command_dialog": OldModule(names={"MOST_LINES": "MAX_LINES"}),
    "gui.hosts.import_dialog": OldModule(names={"MOST_ROWS_SHOWN": "MAX_ROWS_SHOWN"}),
    "gui.jobs.log_lines": OldModule(
        names={"MOST_CACHED": "MAX_CACHED", "MOST_COPIED": "MAX_COPIED"}
    ),
    "gui.jobs.plot_menu": OldModule(names={"MOST_OFFERED": "MAX_OFFERED"}),
    "gui.jobs.traces": OldModule(names={"Options": "PlotOptions", "Traces": "RunTraces"}),
    "gui.main_window": OldModule(names={"MainWindow.memory": "window_state"}),
    "gui.memory": OldModule("gui.window_state", {"Memory": "WindowState"}),
    "gui.mishaps": OldModule("gui.error_reporter", {"Mishaps": "ErrorReporter"}),
    "gui.network.subnet_map": OldModule(names={"MOST_SUBNETS": "MAX_SUBNETS"}),
    "gui.profiles.editor": OldModule(
        names={
            "Editor(shelf)": "toml_folder",
            "Editor.shelf": "toml_folder",
            "Editor.mistakes": "field_errors",
        }
    ),
    "gui.profiles.forms": OldModule(
        names={"EnvironmentForm": "gui.profiles.environment_form:EnvironmentForm"}
    ),
    "gui.profiles.overrides_field": OldModule(
        names={
            "OverridesField.own_mistakes": "own_field_errors",
            "OverridesField.show_mistakes": "show_field_errors",
            "OverridesField.show_field_errors(mistakes)": "field_errors",
        }
    ),
    "gui.profiles.preview_view": OldModule(names={"MOST_BLOCKS": "MAX_BLOCKS"}),
    "gui.profiles.shelf_view": OldModule(
        "gui.profiles.file_list_view", {"ShelfView": "FileListView"}
    ),
    "gui.profiles.variables_field": OldModule(
        names={
            "VariablesField.own_mistakes": "own_field_errors",
            "VariablesField.show_mistakes": "show_field_errors",
            "VariablesField.show_field_errors(mistakes)": "field_errors",
        }
    ),
    "gui.widgets.banner": OldModule(names={"MOST_LINES": "MAX_LINES"}),
    "gui.widgets.fields": OldModule(
        names={
            "Field.own_mistakes": "own_field_errors",
            "Field.show_mistakes": "show_field_errors",
            "Field.show_field_errors(mistakes)": "field_errors",
            "Form.own_mistakes": "own_field_errors",
            "Form.show_mistakes": "show_field_errors",
            "Form.show_field_errors(mistakes)": "field_errors",
            "below(mistakes)": "field_errors",
            "within(mistakes)": "field_errors",
        }
    ),
    "gui.widgets.finding": OldModule(names={"Room": "EvidenceSize"}),
    "gui.widgets.legend": OldModule(names={"MOST_DEMANDED": "MAX_DEMANDED"}),
    "gui.widgets.plot": OldModule(
        names={"MOST_POINTS_FOR_A_WIDE_PEN": "MAX_POINTS_FOR_A_WIDE_PEN"}
    ),
    "gui.widgets.side_list": OldModule(names={"Row": "SideListRow"}),
    "inventory.changes": OldModule(names={"Change": "HostChange"}),
    "inventory.formats": OldModule(names={"Format": "ListFormat"}),
    "inventory.hostfile": OldModule(names={"MOST_LIKELY_SLOTS": "MAX_LIKELY_SLOTS"}),
    "inventory.listing": OldModule(
        names={"MOST_HOSTS": "MAX_HOSTS", "MOST_ROWS": "MAX_ROWS", "MOST_FAULTS": "MAX_FAULTS"}
    ),
    "inventory.ssh_hosts": OldModule(names={"MOST_HOPS": "MAX_HOPS"}),
    "inventory.text": OldModule(names={"decode": "_compat.adapters:decode"}),
    "launchers.pasted.engines": OldModule(
        names={"Reading": "PastedLaunch", "read_launch": "_compat.pasting:read_launch"}
    ),
    "launchers.pasted.options": OldModule(
        "launchers.command_line", {"Options.others": conversions.other_options}
    ),
    "launchers.pasted.preamble": OldModule("_compat.pasting"),
    "launchers.placement": OldModule(names={"place": "_compat.adapters:place"}),
    "launchers.script": OldModule(names={"Secrets": "SecretLines"}),
    "logs.asides": OldModule("logs.metrics.asides"),
    "logs.bars": OldModule("logs.metrics.bars"),
    "logs.clues": OldModule("logs.diagnosis.clues"),
    "logs.curve": OldModule("logs.metrics.curve"),
    "logs.diagnosis": OldModule(
        "logs.diagnosis.root_cause",
        {
            "QUOTED": "QUOTED",
            "diagnose": "diagnose",
            "diagnose_file": "diagnose_file",
            "diagnose_text": "diagnose_text",
            "is_fallout": "is_fallout",
            "unknown_cause": "unknown_cause",
        },
    ),
    "logs.disagreements": OldModule("logs.diagnosis.disagreements"),
    "logs.fields": OldModule("logs.metrics.fields"),
    "logs.formats": OldModule("logs.metrics.formats", {"Format": "LogFormat"}),
    "logs.layouts": OldModule("logs.metrics.layouts", {"Layout": "LineLayout"}),
    "logs.origins": OldModule("logs.diagnosis.origins"),
    "logs.phrases": OldModule("logs.diagnosis.phrases"),
    "logs.points": OldModule("logs.metrics.points"),
    "logs.printed": OldModule("logs.metrics.printed"),
    "logs.progress": OldModule("logs.metrics.progress"),
    "logs.ranking": OldModule(
        "logs.diagnosis.ranking", {"Suspect": "Candidate", "Verdict": "RootCause"}
    ),
    "logs.rates": OldModule("logs.metrics.rates"),
    "logs.reading": OldModule("logs.metrics.reading", {"Reading": "ParsedOutput"}),
    "logs.records": OldModule(names={"plain_lines": "_compat.adapters:plain_lines"}),
    "logs.shapes": OldModule("logs.metrics.shapes"),
    "logs.sieve": OldModule("logs.diagnosis.line_filter", {"sift": "relevant_lines"}),
    "logs.signatures": OldModule("logs.diagnosis.signatures", {"Mark": "LineMark"}),
    "logs.stamps": OldModule("logs.metrics.stamps"),
    "logs.tracebacks": OldModule("logs.diagnosis.tracebacks"),
    "model.health": OldModule(
        names={"Standing": "TrackedFinding", "Recall": "HealthHistory", "Change": "TimelineEvent"}
    ),
    "model.login": OldModule(
        names={
            "Refusal": "RefusedLogin",
            "RefusedLogin(trouble)": "problem",
            "RefusedLogin.trouble": "problem",
        }
    ),
    "model.mistakes": OldModule(
        "model.validation",
        {
            "Mistake": "FieldError",
            "Invalid(mistakes)": "field_errors",
            "Invalid.mistakes": "field_errors",
        },
    ),
    "model.run": OldModule(
        names={
            "Run(verdict)": "root_cause",
            "Run.verdict": "root_cause",
            "Unit": "model.log_line:Unit",
            "Point": "model.log_line:Point",
            "LogLine": "model.log_line:LogLine",
            "LogChunk": "model.part_report:LogChunk",
            "RankSockets": "model.part_report:RankSockets",
            "PartReport": "model.part_report:PartReport",
        }
    ),
    "model.settings": OldModule(names={"MOST_USAGE_DAYS": "MAX_USAGE_DAYS"}),
    "model.status": OldModule(
        names={
            "Trouble": "ConnectionProblem",
            "HostStatus(trouble)": "problem",
            "HostStatus.trouble": "problem",
        }
    ),
    "model.usage": OldModule(names={"Tenancy": "GpuOccupancy"}),
    "node.activation": OldModule("node.inspector.activation"),
    "node.bandwidth": OldModule("node.probe.bandwidth"),
    "node.children": OldModule(
        "node.system.children", {"MOST_BYTES": "MAX_BYTES", "Outcome": "ChildResult"}
    ),
    "node.claims": OldModule("node.common.claims"),
    "node.commands": OldModule("node.probe.commands"),
    "node.cpu": OldModule("node.system.cpu"),
    "node.cuda": OldModule("node.system.cuda"),
    "node.discovery": OldModule("node.inspector.discovery"),
    "node.ending": OldModule("node.probe.process_ending"),
    "node.errand": OldModule("node.system.blocking_call", {"Errand": "BlockingCall"}),
    "node.facts": OldModule("node.probe.facts"),
    "node.files": OldModule("node.probe.files"),
    "node.forewarning": OldModule("node.supervisor.save_signal"),
    "node.hop": OldModule("node.common.hop"),
    "node.in_job": OldModule("node.inspector.in_job"),
    "node.inspection": OldModule("node.inspector.main"),
    "node.interfaces": OldModule("node.system.interfaces"),
    "node.job": OldModule("node.supervisor.job_processes", {"Job": "JobProcesses"}),
    "node.kernel_log": OldModule(
        "node.system.kernel_log",
        {"MOST_XIDS": "MAX_XIDS", "MOST_KILLS": "MAX_KILLS", "MOST_RECORDS": "MAX_RECORDS"},
    ),
    "node.kernels": OldModule("node.system.kernels"),
    "node.libraries": OldModule("node.inspector.libraries", {"MOST_PLACES": "MAX_PLACES"}),
    "node.loader": OldModule(names={"Shipment": "CodeBundle"}),
    "node.machine": OldModule(names={"MOST_LINKS": "MAX_LINKS"}),
    "node.memo": OldModule("node.system.memo"),
    "node.mounts": OldModule("node.system.mounts"),
    "node.nvml_calls": OldModule("node.gpu_reader.nvml_calls", {"MOST_PROCESSES": "MAX_PROCESSES"}),
    "node.nvml_gpu": OldModule("node.gpu_reader.nvml_gpu"),
    "node.nvml_reader": OldModule(
        "node.gpu_reader.main",
        {"MOST_EVENTS_A_READING": "MAX_EVENTS_A_READING", "Reader": "NvmlReader"},
    ),
    "node.nvml_watch": OldModule("node.probe.nvml_watch", {"Reading": "NvmlReading"}),
    "node.outputs": OldModule("node.supervisor.outputs", {"MOST_FILES": "MAX_FILES"}),
    "node.packages": OldModule("node.system.packages"),
    "node.peers": OldModule("node.supervisor.peers", {"MOST_CALLERS": "MAX_CALLERS"}),
    "node.ports": OldModule("node.system.ports"),
    "node.probe": OldModule(
        "node.probe.main",
        {
            "SAMPLE_INTERVAL_S": "SAMPLE_INTERVAL_S",
            "BEAT_S": "BEAT_S",
            "NVML_WAIT_S": "NVML_WAIT_S",
            "FACTS_INTERVAL_S": "FACTS_INTERVAL_S",
            "GLANCE_INTERVAL_S": "GLANCE_INTERVAL_S",
            "MOUNT_WAIT_S": "MOUNT_WAIT_S",
            "SILENCE_LIMIT_S": "SILENCE_LIMIT_S",
            "Probe": "Probe",
            "main": "main",
        },
    ),
    "node.processes": OldModule("node.common.processes", {"Process": "ProcessId"}),
    "node.ranks": OldModule("node.supervisor.ranks"),
    "node.reach": OldModule("node.probe.reach", {"Listeners": "PortListeners"}),
    "node.recorder": OldModule("node.supervisor.line_stamper", {"Recorder": "LineStamper"}),
    "node.run_folder": OldModule("node.common.run_folder"),
    "node.run_logs": OldModule("node.common.run_logs"),
    "node.runs": OldModule("node.probe.runs"),
    "node.sampler": OldModule("node.probe.sampler"),
    "node.script": OldModule("node.inspector.script", {"MOST_SCRIPTS": "MAX_SCRIPTS"}),
    "node.shim": OldModule("node.supervisor.shim"),
    "node.software": OldModule("node.system.software"),
    "node.spawn": OldModule("node.common.spawn"),
    "node.starter": OldModule("node.probe.starter"),
    "node.supervisor": OldModule(
        "node.supervisor.main",
        {
            "COMMIT_WAIT_S": "COMMIT_WAIT_S",
            "GRACE_AFTER_FAILURE_S": "GRACE_AFTER_FAILURE_S",
            "LAUNCHERS_OWN_WAIT_S": "LAUNCHERS_OWN_WAIT_S",
            "PARTITION_S": "PARTITION_S",
            "Ending": "RunEnd",
            "Supervisor": "Supervisor",
            "main": "main",
        },
    ),
    "node.surroundings": OldModule("node.inspector.surroundings"),
    "node.vitals": OldModule("node.probe.vitals", {"Vitals": "VitalsReader"}),
    "node.wire": OldModule("node.common.wire", {"Refusal": "RequestError"}),
    "rules.accelerate": OldModule("launchers.accelerate"),
    "rules.cuda": OldModule(names={"MAJOR_FLOOR": "MAJOR_MINIMUM"}),
    "rules.frameworks": OldModule("launchers.training"),
    "rules.variables": OldModule(
        names={
            name: f"_compat.adapters:{name}"
            for name in ("ADDRESS_VARIABLES", "PORT_VARIABLES", "name_for", "own_setting")
        }
    ),
    "services.access": OldModule("services.fleet.access"),
    "services.broadcast": OldModule("services.admin.broadcast", {"Outcome": "CommandResult"}),
    "services.calling": OldModule(
        "services.launch.reachability",
        {"Listening": "transport.replies:Listening", "Reached": "transport.replies:Reached"},
    ),
    "services.catalog": OldModule(
        names={
            "Contents(settings_trouble)": "settings_problem",
            "Contents.settings_trouble": "settings_problem",
            "Contents.mistakes_in": "field_errors_in",
        }
    ),
    "services.copy_sources": OldModule(
        "services.launch.copy.sources",
        {
            "Entry": "model.copying:FileEntry",
            "Listing": "transport.replies:FolderListing",
            "Piece": "FilePiece",
        },
    ),
    "services.copying": OldModule(
        "services.launch.copy.folder_copy",
        {
            "ALWAYS_EXCLUDED": "services.launch.copy.selection:ALWAYS_EXCLUDED",
            "MOST_ENTRIES": "services.launch.copy.sources:MAX_ENTRIES",
            "BATCH_BYTES": "services.launch.copy.transfer:BATCH_BYTES",
            "BATCH_ENTRIES": "services.launch.copy.sources:BATCH_ENTRIES",
        },
    ),
    "services.deck": OldModule(names={"Deck.surveyor": "health_poller"}),
    "services.drafting": OldModule(
        "services.launch.drafting", {"export_script": "services.launch.script_export:export_script"}
    ),
    "services.ending": OldModule("services.admin.process_ending", {"Ending": "EndResult"}),
    "services.example": OldModule("services.launch.example", {"MOST_TRIED": "MAX_TRIED"}),
    "services.explaining": OldModule("services.runs.explanation"),
    "services.figures": OldModule(
        "services.runs.figures",
        {"MOST_POINTS": "MAX_POINTS", "MOST_UTILIZATION": "MAX_UTILIZATION"},
    ),
    "services.figures_export": OldModule("services.runs.figures_export"),
    "services.fingerprint": OldModule("services.runs.fingerprint"),
    "services.fleet": OldModule(
        "services.fleet.state",
        {
            "HostHealth": "HostHealth",
            "Fleet": "Fleet",
            "Fleet(standings)": "tracked_findings",
            "Fleet.standings": "tracked_findings",
            "live_findings": "live_findings",
            "live_findings(recall)": "history",
            "survey": "_compat.adapters:survey",
            "gather": "gather",
            "gather(standings)": "tracked_findings",
            "gather(recall)": "history",
        },
    ),
    "services.follower": OldModule(
        "services.runs.part_reader", {"Follower": "_compat.adapters:Follower"}
    ),
    "services.free_gpus": OldModule("services.fleet.free_gpus"),
    "services.health": OldModule(
        "services.health.evaluation",
        {"Health": "Health", "Health.survey": "evaluate", "Health.remember(trouble)": "problem"},
    ),
    "services.history": OldModule(
        "services.history.recent",
        {
            "N": "N",
            "KEPT_SAMPLES": "KEPT_SAMPLES",
            "CLOCK_SET_BACK_S": "CLOCK_SET_BACK_S",
            "LARGEST_HALF": "LARGEST_HALF",
            "HALF_BYTES": "HALF_BYTES",
            "Metric": "Metric",
            "Traces": "Traces",
            "History": "RecentHistory",
            "row_of": "row_of",
            "columns_of": "columns_of",
        },
    ),
    "services.host_lists": OldModule("services.admin.host_lists"),
    "services.installed": OldModule("services.fleet.installed"),
    "services.jobs": OldModule(
        "services.runs.jobs",
        {
            "MOST_CATCH_UP_S": "MAX_CATCH_UP_S",
            "Jobs.catch_up(most_s)": "max_s",
            "Jobs.export_log": conversions.jobs_export_log,
            "Jobs.look_at": conversions.jobs_look_at,
            "Jobs.step": conversions.jobs_step,
            "Jobs.tend": conversions.jobs_tend,
            "Jobs.trouble": "problem",
        },
    ),
    "services.keeper": OldModule(
        "services.runs.poller",
        {
            "TEND_INTERVAL_S": "SYNC_INTERVAL_S",
            "LOOK_INTERVAL_S": "ALERT_INTERVAL_S",
            "Keeper": "_compat.adapters:Keeper",
        },
    ),
    "services.ledger": OldModule(
        "services.health.finding_tracker",
        {
            "MOST_PATIENCE_S": "MAX_PATIENCE_S",
            "Ledger": "FindingTracker",
            "FindingTracker.update(recall)": "history",
        },
    ),
    "services.log_index": OldModule("services.runs.log_index", {"MOST_BARS": "MAX_BARS"}),
    "services.lookout": OldModule(
        "services.runs.watchdog", {"MOST_ALERTS": "MAX_ALERTS", "Lookout": "RunWatchdog"}
    ),
    "services.monitor": OldModule(
        "services.fleet.monitor", {"Monitor.call": conversions.monitor_call}
    ),
    "services.notices": OldModule(
        "services.health.notices", {"Notices.take(standings)": "tracked_findings"}
    ),
    "services.orders": OldModule("transport.orders"),
    "services.pacing": OldModule(
        "transport.login.limiter",
        {
            "CLOCK_DRIFT_PER_SAMPLE_S": "services.fleet.sample_clock:CLOCK_DRIFT_PER_SAMPLE_S",
            "Turnstile": "LoginLimiter",
            "SampleClock": "services.fleet.sample_clock:SampleClock",
        },
    ),
    "services.paths": OldModule(
        "services.fleet.network_paths", {"MOST_HOSTS": "MAX_HOSTS", "Path": "NetworkPath"}
    ),
    "services.portraits": OldModule(
        "services.health.snapshots",
        {
            "MOST_XIDS": "MAX_XIDS",
            "known_gpus(portrait)": "snapshot",
            "known_xids(portrait)": "snapshot",
            "repaint": "update_snapshot",
        },
    ),
    "services.preflight": OldModule("services.launch.preflight"),
    "services.process": OldModule(names={"MOST_FILES": "MAX_FILES"}),
    "services.reader": OldModule("services.fleet.sample_reader", {"Reader": "SampleReader"}),
    "services.recorder": OldModule(
        "services.history.recorder",
        {
            "LATE_S": "services.history.observer:LATE_S",
            "MOST_UNWRITTEN": "services.history.observer:MAX_UNWRITTEN",
            "PAUSE_S": "services.history.observer:PAUSE_S",
            "Observer": "UsageObserver",
            "Recorder": "HistoryRecorder",
        },
    ),
    "services.rehearsal": OldModule("services.launch.rehearsal"),
    "services.starter": OldModule("executors.ssh.start", {"Start": "_compat.adapters:Start"}),
    "services.surveyor": OldModule("services.health.poller", {"Surveyor": "HealthPoller"}),
    "services.tending": OldModule(
        "services.runs.discovery",
        {
            "Manifest": "transport.replies:Manifest",
            "adopt_runs": "_compat.adapters:adopt_runs",
            "remove_leftovers": "_compat.adapters:remove_leftovers",
        },
    ),
    "services.threads": OldModule(names={"for_each": "transport.parallel:for_each"}),
    "services.usage_export": OldModule("services.history.usage_export"),
    "services.watcher": OldModule(
        "services.fleet.watcher",
        {
            "Watcher(wish)": "request",
            "Watcher(turnstile)": "limiter",
            "Watcher.reconnect(wish)": "request",
            "Watcher(connector)": conversions.with_bundle,
        },
    ),
    "store.appending": OldModule(
        names={"MOST_POINTS": "MAX_POINTS", "MOST_DROPPED_AT_ONCE": "MAX_DROPPED_AT_ONCE"}
    ),
    "store.database": OldModule(
        names={"MOST_IDLE_READERS": "MAX_IDLE_READERS", "Corrupt": "CorruptDatabase"}
    ),
    "store.health": OldModule(
        names={
            "MOST_CHANGES_OF_A_KIND": "MAX_CHANGES_OF_A_KIND",
            "Portrait": "HostSnapshot",
            "HealthStore.portraits": "snapshots",
            "HealthStore.repaint": "update_snapshot",
            "HealthStore.update_snapshot(paint)": "update",
        }
    ),
    "store.problems": OldModule(
        names={"BadFile": "StoreError", "locate(mistakes)": "field_errors"}
    ),
    "store.runs": OldModule(
        names={
            "RunStore.set_verdict": "set_root_cause",
            "RunStore.set_root_cause(verdict)": "root_cause",
        }
    ),
    "store.shelf": OldModule("store.toml_folder", {"Entry": "LoadedFile", "Shelf": "TomlFolder"}),
    "transport.allowance": OldModule("transport.traffic_limit", {"Allowance": "TrafficLimit"}),
    "transport.attempt": OldModule(
        names={"Wish": "ConnectRequest", "Attempt(wish)": "request", "Attempt.wish": "request"}
    ),
    "transport.channel": OldModule(names={"ChannelStream.on_arrival(ring)": "notify"}),
    "transport.connector": OldModule(
        names={"Connector.shipment": "bundle", "NodeConnector.shipment": "bundle"}
    ),
    "transport.local": OldModule(names={"Complaints": "StderrCollector"}),
    "transport.login.by_key": OldModule(names={"ByKey(floor)": "turn"}),
    "transport.login.by_secret": OldModule(
        names={"MOST_PROMPTS": "MAX_PROMPTS", "BySecret(floor)": "turn"}
    ),
    "transport.login.memory": OldModule(
        names={
            "Notebook": "LoginNoteStore",
            "Logins(notebook)": "note_store",
            "Logins.notebook": "note_store",
            "Logins.recall": "look_up",
        }
    ),
    "transport.login.procedure": OldModule(names={"MOST_CONNECTIONS": "MAX_CONNECTIONS"}),
    "transport.login.prompts": OldModule(
        names={"Pending": "PendingQuestion", "Prompts.floor": "turn", "Floor": "PromptTurn"}
    ),
    "transport.login.secrets": OldModule(names={"Secrets.recall": "look_up"}),
    "transport.session": OldModule(
        names={"Session.start(shipment)": "bundle", "Session.ringing": "non_blocking"}
    ),
    "transport.shipment": OldModule("transport.bundle"),
    "transport.ssh_config": OldModule(names={"MOST_HOPS": "MAX_HOPS"}),
    "transport.stream": OldModule(
        names={
            "RingingStream": "NonBlockingStream",
            "NonBlockingStream.on_arrival(ring)": "notify",
            "ConnectError.trouble": "problem",
        }
    ),
}
