// Builds the addon when the package is installed. It downloads nothing.
'use strict';

const { spawnSync } = require('node:child_process');
const { renameSync, rmSync } = require('node:fs');
const { availableParallelism } = require('node:os');
const { join } = require('node:path');

const root = join(__dirname, '../..');
const output = join(root, 'build/node');
const directory = join(output, 'cmake');

/** @param {string} command */
const has = (command) => spawnSync('sh', ['-c', `command -v ${command}`]).status === 0;

/** CMake names the libraries that are missing. These are what it takes to get that far. */
function missingPackages() {
  const tools = {
    gcc: [process.env.CC || 'cc'],
    cmake: ['cmake'],
    make: ['make', 'ninja'],
    'pkg-config': ['pkg-config', 'pkgconf'],
  };
  return Object.entries(tools).flatMap(([name, commands]) => (commands.some(has) ? [] : [name]));
}

/** @param {string[]} args */
function cmake(...args) {
  if (spawnSync('cmake', args, { stdio: 'inherit' }).status !== 0) {
    throw new Error('the addon could not be built: see above');
  }
}

function build() {
  const missing = missingPackages();
  if (missing.length) {
    throw new Error(
      `build tools are missing. On Debian or Ubuntu:\n  apt-get install ${missing.join(' ')}`,
    );
  }
  const headers = join(require.resolve('node-api-headers'), '../include');
  const generator = has('ninja') ? 'Ninja' : 'Unix Makefiles';
  cmake(
    '-S',
    root,
    '-B',
    directory,
    '-G',
    generator,
    '-DTANDEM_BUILD_CLI=OFF',
    `-DTANDEM_NODE_HEADERS=${headers}`,
  );
  cmake(
    '--build',
    directory,
    '--target',
    'tandem_node',
    '--parallel',
    String(availableParallelism()),
  );
  renameSync(join(directory, 'bindings/node/tandem.node'), join(output, 'tandem.node'));
}

// For a git URL, npm first installs in a temporary clone, only to pack it. No addon is packed.
const isOnlyBeingPacked = process.env._PACOTE_NO_PREPARE_ && process.env.INIT_CWD === root;

try {
  if (!isOnlyBeingPacked) build();
} catch (error) {
  console.error(`tandemcache: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
} finally {
  rmSync(directory, { recursive: true, force: true });
}
