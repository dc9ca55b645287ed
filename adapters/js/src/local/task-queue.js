// Runs asynchronous tasks one at a time, in order, and never inside the call that adds one.

const TIME_SLICE_MS = 8; // a longer backlog yields to the game's frames

export class TaskQueue {
  /** @type {Promise<unknown>} */
  #lastTask = Promise.resolve();
  #pendingCount = 0;
  /** The end of the time slice, or null while no task is running. @type {number | null} */
  #deadlineMs = null;

  /** @template T @param {() => T | Promise<T>} task @returns {Promise<T>} */
  add(task) {
    this.#pendingCount++;
    const result = this.#lastTask.then(() => this.#run(task));
    this.#lastTask = result.catch(() => {}); // the caller handles the rejection of `result`
    return result;
  }

  /** @template T @param {() => T | Promise<T>} task */
  async #run(task) {
    if (performance.now() > (this.#deadlineMs ?? Infinity)) {
      await yieldToEventLoop();
      this.#deadlineMs = null;
    }
    this.#deadlineMs ??= performance.now() + TIME_SLICE_MS;
    try {
      return await task();
    } finally {
      if (!--this.#pendingCount) this.#deadlineMs = null;
    }
  }
}

/** It uses a message, because browsers throttle the timers of a hidden page. */
async function yieldToEventLoop() {
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
}
