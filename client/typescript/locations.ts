/** Where the daemon listens. These are the rules of protocol/locations.py. */

import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

export type Environment = Record<string, string | undefined>;

const SOCKET_NAME = "sessiond.sock";

/** The sockets of the profile that the environment chooses, in the order in which to try them. */
export function socketPaths(environment: Environment): string[] {
  const profile = environment.SESSIOND_PROFILE;
  const subfolder = profile && profile !== "default" ? join("profiles", profile) : "";
  return socketFolders(environment).map((folder) => join(folder, subfolder, SOCKET_NAME));
}

function socketFolders(environment: Environment): string[] {
  const home = environment.HOME || homedir();
  if (environment.SESSIOND_HOME) {
    return [resolve(environment.SESSIOND_HOME.replace(/^~(?=\/|$)/, () => home))];
  }
  const store = join(xdgFolder(environment.XDG_DATA_HOME) ?? join(home, ".local/share"), "sessiond");
  const runtime = xdgFolder(environment.XDG_RUNTIME_DIR);
  return runtime ? [join(runtime, "sessiond"), store] : [store];
}

/** The XDG specification has an empty or relative value ignored. */
function xdgFolder(value: string | undefined): string | undefined {
  return value && isAbsolute(value) ? value : undefined;
}
