// Checks that the server has not confirmed, in the order in which they were made.
// Each has its own item in localStorage, so that a reload loses none and two tabs overwrite none.
// Two tabs may both send one: the server stores it once.

export class Outbox {
  // `onFault` is told if the browser cannot keep them. They are still sent from memory.
  constructor(project, onFault) {
    this.prefix = `autopu unsaved ${project} `;
    this.onFault = onFault;
    this.items = [];
    this.withStorage((storage) => {
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix));
      this.items = keys.map((key) => JSON.parse(storage.getItem(key)));
      this.items.sort((a, b) => a.made - b.made || a.check.serial - b.check.serial);
    });
  }

  // `name` is the row's, to say what is unsaved.
  add(check, name) {
    const item = { check, name, made: Date.now() };
    this.items.push(item);
    this.withStorage((storage) => storage.setItem(this.keyOf(item), JSON.stringify(item)));
  }

  remove(item) {
    this.items = this.items.filter((other) => other !== item);
    this.withStorage((storage) => storage.removeItem(this.keyOf(item)));
  }

  has(row) {
    return this.items.some((item) => item.check.row === row);
  }

  keyOf(item) {
    return `${this.prefix}${item.check.page} ${item.check.serial}`;
  }

  withStorage(work) {
    try {
      return work(localStorage);
    } catch (error) {
      this.onFault(error);
      return null;
    }
  }
}
