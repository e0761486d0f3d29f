// A small file system that can be filled.

import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";

const CHUNK = Buffer.alloc(1 << 20);

export async function mountDisk(stage, megabytes) {
  const folder = join(stage.data, "disk");
  const ballast = join(folder, "ballast");
  mkdirSync(folder);
  await stage.run("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m`, "tmpfs", folder]).catch((error) => {
    throw new Error(`a tmpfs cannot be mounted; run as root, or name the other scenarios. ${error.message}`);
  });
  stage.defer(() => stage.run("umount", [folder]));

  const fill = () => {
    try {
      for (let written = 0; written <= megabytes; written++) appendFileSync(ballast, CHUNK);
    } catch (error) {
      if (error.code !== "ENOSPC") throw error;
    }
  };
  return { folder, fill, makeRoom: () => rmSync(ballast) };
}
