// Reads one interchange from standard input, and prints its segments as JSON. A fault ends it with an error.
'use strict';

const fs = require('node:fs');
const EdifactReader = require('edifact/reader.js');
const { X12Parser } = require('node-x12');

function readX12(text) {
  const interchange = new X12Parser(true).parse(text);
  const segments = [interchange.header];
  for (const group of interchange.functionalGroups) {
    segments.push(group.header);
    for (const set of group.transactions) segments.push(set.header, ...set.segments, set.trailer);
    segments.push(group.trailer);
  }
  segments.push(interchange.trailer);
  return segments.map((segment) => [segment.tag, ...segment.elements.map((element) => element.value)]);
}

function readEdifact(text) {
  const plain = (components) => (components.length === 1 ? components[0] : components);
  return new EdifactReader().parse(text).map((segment) => [segment.name, ...segment.elements.map(plain)]);
}

const text = fs.readFileSync(0, 'latin1');
console.log(JSON.stringify(text.startsWith('ISA') ? readX12(text) : readEdifact(text)));
