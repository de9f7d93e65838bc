import threading

from schedbus.scheduling.memo import cached_property


def test_a_paused_computation_holds_up_no_other_instance():
    began, go = threading.Event(), threading.Event()

    class Question:
        def __init__(self, pauses):
            self.pauses = pauses

        @cached_property
        def answer(self):
            began.set()
            return go.wait(10) if self.pauses else "at once"

    slow = Question(pauses=True)
    thread = threading.Thread(target=lambda: slow.answer)
    thread.start()
    began.wait()
    assert Question(pauses=False).answer == "at once"
    go.set()
    thread.join()
    assert slow.answer is True
