// The tickets of server.mjs. They are kept between processes if TICKETS_DB names a file.
import fs from 'node:fs';

/**
 * @typedef {object} Ticket
 * @property {string} id
 * @property {string} title
 * @property {string} status
 * @property {string} priority
 * @property {string} assignee
 * @property {string[]} labels
 * @property {string[]} comments
 */

const path = process.env.TICKETS_DB;

/** @type {Ticket[]} */
export const tickets = path && fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, 'utf8')) : createSampleTickets();

export function saveTickets() {
  if (path) fs.writeFileSync(path, JSON.stringify(tickets, null, 1));
}

/** @param {unknown} id */
export function findTicket(id) {
  return tickets.find(ticket => ticket.id === id);
}

/**
 * @param {number} number
 * @param {string} title
 * @param {Partial<Ticket>} [fields]
 * @returns {Ticket}
 */
export function createTicket(number, title, fields) {
  return { id: `TKT-${number}`, title, status: 'open', priority: 'normal', assignee: '', labels: [], comments: [], ...fields };
}

function createSampleTickets() {
  return [
    createTicket(1, 'Login page is blank', { priority: 'high', assignee: 'ana', labels: ['web'] }),
    createTicket(2, 'Export is slow', { status: 'in_progress', assignee: 'bo', labels: ['perf'] }),
    createTicket(3, 'Typo in footer', { status: 'closed', priority: 'low', labels: ['web'] }),
    ...[4, 5, 6].map(number => createTicket(number, `Backlog item ${number}`)),
  ];
}
