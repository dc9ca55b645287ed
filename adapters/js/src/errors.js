// Turns exceptions into log text.

/** @import { Log } from "./types.js" */

/** A log that names this package in each message. @param {Log} log @returns {Log} */
export function addLogPrefix(log) {
  return {
    warn: (message) => log.warn(`GOALIE: ${message}`),
    error: (message) => log.error(`GOALIE: ${message}`),
  };
}

/** The message of a thrown value. @param {any} error @returns {string} */
export function describeError(error) {
  return error?.message || error?.code || String(error);
}

/**
 * Call one of the game's callbacks. An exception or a rejected promise is logged, not propagated.
 * @param {() => unknown} callback @param {Log} log
 */
export function invokeCallback(callback, log) {
  /** @param {any} error */
  const logError = (error) => log.error(`A callback failed: ${error?.stack ?? error}`);
  try {
    const result = callback();
    if (result instanceof Promise) result.catch(logError);
  } catch (error) {
    logError(error);
  }
}
