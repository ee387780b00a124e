"""`bcs download-examples`."""

from bcs.cli.common import create_progress, exit_on_error


def download_examples() -> None:
    """Download every example case and MedSeg's slices, so that a class can open them."""
    from bcs.datasets.examples.datasets import download_medseg
    from bcs.datasets.examples.downloads import download_files, list_remote_files

    with exit_on_error(), create_progress() as progress:
        task = progress.add_task("Downloading", total=1)
        remote_files = list_remote_files()
        download_files(
            remote_files, "The examples", lambda fraction: progress.update(task, completed=fraction)
        )
        directory = download_medseg().parent
    print(f"{len(remote_files)} files are in {directory}.")
