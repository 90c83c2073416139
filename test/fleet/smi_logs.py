"""Writes the same made-up GPUs in each of nvidia-smi's formats."""

from typing import NamedTuple

from fleet_logs import H100, stamp

CTIME = "%a %b %e %H:%M:%S %Y"


class Process(NamedTuple):
    pid: int
    kind: str
    name: str
    used: int
    instance: str = "N/A"


class Gpu(NamedTuple):
    used: int
    utilization: object
    processes: tuple = ()
    instances: tuple = ()  # Each is its ID, its SMs, and its used and total memory.


def percent(gpu, space=" "):
    return "N/A" if gpu.instances else f"{gpu.utilization}{space}%"


def text(seconds, gpus):
    lines = ["", "==============NVSMI LOG==============", f"Timestamp : {stamp(seconds, CTIME)}"]
    for index, gpu in enumerate(gpus):
        lines += [f"GPU 00000000:0{index}:00.0", f"    Product Name : {H100}"]
        for number, sms, used, total in gpu.instances:
            lines += ["    MIG Device", f"        GPU Instance ID : {number}"]
            lines += ["        Device Attributes", f"                Multiprocessor count : {sms}"]
            lines += ["        FB Memory Usage", f"            Total : {total} MiB"]
            lines += [f"            Used : {used} MiB"]
        lines += [f"    GPU UUID : GPU-{index}", "    FB Memory Usage"]
        lines += [
            f"        Used : {gpu.used} MiB",
            "    Utilization",
            f"        Gpu : {percent(gpu)}",
        ]
        lines += ["    Processes" if gpu.processes else "    Processes : None"]
        for pid, kind, name, used, instance in gpu.processes:
            lines += [f"        GPU instance ID : {instance}", f"        Process ID : {pid}"]
            lines += [f"            Type : {kind}", f"            Name : {name}"]
            lines += [f"            Used GPU Memory : {used} MiB"]
    return "\n".join(lines) + "\n"


def xml(seconds, gpus):
    def element(name, *content):
        return f"<{name}>{''.join(map(str, content))}</{name}>\n"

    def memory(used, total):
        return element(
            "fb_memory_usage", element("total", total, " MiB"), element("used", used, " MiB")
        )

    def instance(number, sms, used, total):
        size = element("device_attributes", element("shared", element("multiprocessor_count", sms)))
        return element("mig_device", element("gpu_instance_id", number), size, memory(used, total))

    def process(one):
        names = ("pid", "type", "process_name", "used_memory", "gpu_instance_id")
        return element("process_info", *map(element, names, one._replace(used=f"{one.used} MiB")))

    parts = (
        element(
            "gpu",
            element("product_name", H100),
            element("mig_devices", *(instance(*one) for one in gpu.instances)),
            element("uuid", f"GPU-{index}"),
            memory(gpu.used, 81559),
            element("utilization", element("gpu_util", percent(gpu))),
            element("processes", *map(process, gpu.processes)),
        )
        for index, gpu in enumerate(gpus)
    )
    start = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
    return start + element("nvidia_smi_log", element("timestamp", stamp(seconds, CTIME)), *parts)


def table(seconds, gpus, is_old=False):
    """Before driver 450, the table had nothing of MIG."""
    rule = "+" + "-" * 60 + "+"
    lines = [stamp(seconds, CTIME) + "   ", rule, "| NVIDIA-SMI 550.54    Driver Version: 550.54 |"]
    lines += ["| GPU  Name  Persistence-M | Bus-Id  Disp.A | Volatile Uncorr. ECC |"]
    lines += ["| Fan  Temp  Perf  Pwr:Usage/Cap | Memory-Usage | GPU-Util  Compute M. |", "|=====|"]
    for index, gpu in enumerate(gpus):
        lines += [f"|   {index}  {H100}   On  |   00000000:0{index}:00.0 Off |     0 |"]
        memory = f"{gpu.used}MiB /  81559MiB"
        lines += [f"| N/A   31C    P0   69W /  700W | {memory} |  {percent(gpu, '')}  Default |"]
        lines += [] if is_old else [f"|    |    |   {'Enabled' if gpu.instances else 'Disabled'} |"]
        lines += [rule]
    if any(gpu.instances for gpu in gpus):
        lines += [
            "",
            rule,
            "| MIG devices:  |",
            rule,
            "| GPU  GI  CI  MIG | Memory-Usage | Vol| Shared |",
        ]
    for index, gpu in enumerate(gpus):
        for number, sms, used, total in gpu.instances:
            lines += [f"|  {index}  {number}  0  0 | {used}MiB / {total}MiB | {sms}  0 | 3  0 |"]
            lines += ["|     |  0MiB / 65535MiB |    |    |", rule]
    lines += ["", rule, "| Processes:      GPU Memory |"]
    lines += [
        f"|  GPU {'' if is_old else '  GI   CI'}    PID   Type   Process name   Usage |",
        "|====|",
    ]
    for index, gpu in enumerate(gpus):
        for pid, kind, name, used, instance in gpu.processes:
            ids = "" if is_old else f"{instance}  N/A"
            lines += [f"|    {index}  {ids}   {pid}   {kind}   {name}   {used}MiB |"]
    if not any(gpu.processes for gpu in gpus):
        lines += ["|  No running processes found  |"]
    return "\n".join([*lines, rule]) + "\n"


def old_table(seconds, gpus):
    return table(seconds, gpus, is_old=True)


def pmon(seconds, gpus):
    lines = ["#Date       Time        gpu   pid  type  sm  mem  enc  dec  fb  command"]
    lines += ["#YYYYMMDD   HH:MM:SS    Idx     #   C/G   %    %    %    %  MB  name"]
    for index, gpu in enumerate(gpus):
        start = f" {stamp(seconds, '%Y%m%d   %H:%M:%S')}  {index}"
        for pid, kind, name, used, _ in gpu.processes:
            activity = gpu.utilization if gpu.utilization and kind != "G" else "-"
            lines += [f"{start}  {pid}  {kind}  {activity}  -  -  -  {used}  {name[-15:]}"]
        lines += [] if gpu.processes else [start + "  -" * 8]
    return "\n".join(lines) + "\n"


def dmon(seconds, gpus):
    lines = [] if seconds % 600 else ["#Date       Time        gpu     sm     fb"]
    for index, gpu in enumerate(gpus):
        time = stamp(seconds, "%Y%m%d   %H:%M:%S")
        lines += [f" {time}  {index:5}  {gpu.utilization:5}  {gpu.used:5}"]
    return "\n".join(lines) + "\n"


def table_of_values(seconds, gpus):
    """Returns the CSV of --query-gpu with nounits, where a cut number looks whole."""
    lines = [] if seconds % 600 else ["timestamp, uuid, utilization.gpu [%], memory.used [MiB]"]
    for index, gpu in enumerate(gpus):
        lines += [f"{stamp(seconds)}.000, GPU-{index}, {gpu.utilization}, {gpu.used}"]
    return "\n".join(lines) + "\n"
