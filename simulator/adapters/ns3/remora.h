// Puts an ns-3 LTE scenario under Remora. Call remora::Run(enbDevices, ueDevices) in place of Simulator::Run().
//
// The program that started this one sends commands, one a line, over the socket named by REMORA_NS3_FD. Cells and UEs
// are numbered by their places in the two containers.
//
//   power CELL DBM     Set a cell's total power.
//   handover UE CELL   Start an X2 handover. A UE that is not ready for one is left alone.
//   run SECONDS        Simulate, then answer with one line of JSON: the state, and what was measured meanwhile.
#pragma once

#include <ns3/core-module.h>
#include <ns3/lte-module.h>
#include <ns3/mobility-module.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <sstream>

namespace remora
{
using namespace ns3;

// By name. Each reads its arguments from the rest of the line.
using Commands = std::map<std::string, std::function<void(std::istream&)>>;

template <typename T>
T Read(std::istream& line)
{
    T value;
    NS_ABORT_MSG_UNLESS(line >> value, "a command lacks an argument");
    return value;
}

struct Ue
{
    Ptr<LteUeNetDevice> device;
    uint64_t receivedBytes = 0;
    std::map<uint16_t, std::pair<double, int>> rsrp; // By cell id: the sum of the reports in dBm, and their number.

    void Received(Ptr<const Packet> packet)
    {
        receivedBytes += packet->GetSize();
    }

    void Measured(uint16_t, uint16_t cellId, double rsrpDbm, double, bool, uint8_t)
    {
        if (std::isfinite(rsrpDbm))
        {
            rsrp[cellId].first += rsrpDbm;
            rsrp[cellId].second++;
        }
    }
};

class Network
{
  public:
    Network(const NetDeviceContainer& enbs, const NetDeviceContainer& ues)
        : m_ues(ues.GetN())
    {
        NS_ABORT_MSG_UNLESS(enbs.GetN() && ues.GetN(), "remora::Run needs at least one eNB and one UE");
        for (uint32_t i = 0; i < enbs.GetN(); i++)
        {
            m_cells.push_back(enbs.Get(i)->GetObject<LteEnbNetDevice>());
            NS_ABORT_MSG_UNLESS(m_cells[i], "remora::Run takes the eNB devices first, then the UE devices");
            NS_ABORT_MSG_UNLESS(m_cells[i]->GetNode()->GetObject<EpcX2>(), "handovers need an EPC and AddX2Interface");
        }
        for (uint32_t i = 0; i < ues.GetN(); i++)
        {
            Ue& ue = m_ues[i];
            ue.device = ues.Get(i)->GetObject<LteUeNetDevice>();
            NS_ABORT_MSG_UNLESS(ue.device, "remora::Run takes the eNB devices first, then the UE devices");
            auto phy = ue.device->GetPhy();
            phy->TraceConnectWithoutContext("ReportUeMeasurements", MakeCallback(&Ue::Measured, &ue));
            phy->GetDlSpectrumPhy()->TraceConnectWithoutContext("RxEndOk", MakeCallback(&Ue::Received, &ue));
        }
    }

    void SetPower(size_t cell, double dbm)
    {
        m_cells.at(cell)->GetPhy()->SetTxPower(dbm);
    }

    void HandOver(size_t ue, size_t target)
    {
        int source = ServingCell(m_ues.at(ue));
        if (source >= 0 && source != int(target))
        {
            uint16_t rnti = m_ues[ue].device->GetRrc()->GetRnti();
            m_cells[source]->GetRrc()->SendHandoverRequest(rnti, m_cells.at(target)->GetCellId());
        }
    }

    std::string RunAndMeasure(double seconds)
    {
        Time end = Simulator::Now() + Seconds(seconds);
        Simulator::Stop(Seconds(seconds));
        Simulator::Run();
        NS_ABORT_MSG_IF(Simulator::Now() < end, "take Simulator::Stop out of the scenario");

        std::ostringstream json;
        json.precision(10);
        json << R"({"cells": [)";
        for (auto& cell : m_cells)
        {
            json << (cell == m_cells[0] ? "{" : ", {") << Position(cell) << R"(, "power_dbm": )"
                 << cell->GetPhy()->GetTxPower() << R"(, "resource_blocks": )" << cell->GetDlBandwidth()
                 << R"(, "earfcn": )" << cell->GetDlEarfcn() << "}";
        }
        json << R"(], "ues": [)";
        for (auto& ue : m_ues)
        {
            json << (&ue == &m_ues[0] ? "{" : ", {") << Position(ue.device) << R"(, "serving": )" << ServingCell(ue)
                 << R"(, "noise_figure_db": )" << ue.device->GetPhy()->GetNoiseFigure() << R"(, "received_bytes": )"
                 << ue.receivedBytes << R"(, "rsrp_dbm": [)";
            for (auto& cell : m_cells)
            {
                auto [sumDbm, reports] = ue.rsrp[cell->GetCellId()];
                json << (cell == m_cells[0] ? "" : ", ") << (reports ? std::to_string(sumDbm / reports) : "null");
            }
            json << "]}";
            ue.receivedBytes = 0;
            ue.rsrp.clear();
        }
        return json.str() + "]}\n";
    }

  private:
    // -1 unless both ends hold the UE to be connected: a second handover in the midst of one aborts ns-3.
    int ServingCell(const Ue& ue) const
    {
        auto ueRrc = ue.device->GetRrc();
        for (size_t i = 0; i < m_cells.size() && ueRrc->GetState() == LteUeRrc::CONNECTED_NORMALLY; i++)
        {
            auto rrc = m_cells[i]->GetRrc();
            if (m_cells[i]->GetCellId() == ueRrc->GetCellId() && rrc->HasUeManager(ueRrc->GetRnti()) &&
                rrc->GetUeManager(ueRrc->GetRnti())->GetState() == UeManager::CONNECTED_NORMALLY)
            {
                return i;
            }
        }
        return -1;
    }

    static std::string Position(Ptr<NetDevice> device)
    {
        Vector at = device->GetNode()->GetObject<MobilityModel>()->GetPosition();
        return R"("x_m": )" + std::to_string(at.x) + R"(, "y_m": )" + std::to_string(at.y);
    }

    std::vector<Ptr<LteEnbNetDevice>> m_cells;
    std::vector<Ue> m_ues;
};

// Obeys commands until the socket closes. A scenario may add commands of its own.
inline void Run(const NetDeviceContainer& enbs, const NetDeviceContainer& ues, Commands commands = {})
{
    const char* descriptor = std::getenv("REMORA_NS3_FD");
    NS_ABORT_MSG_UNLESS(descriptor, "start this program with `remora drive ns3 --scenario`");
    int socket = std::stoi(descriptor);
    Network network(enbs, ues);

    commands["power"] = [&](std::istream& line) {
        auto cell = Read<size_t>(line);
        network.SetPower(cell, Read<double>(line));
    };
    commands["handover"] = [&](std::istream& line) {
        auto ue = Read<size_t>(line);
        network.HandOver(ue, Read<size_t>(line));
    };
    commands["run"] = [&](std::istream& line) {
        dprintf(socket, "%s", network.RunAndMeasure(Read<double>(line)).c_str());
    };

    FILE* input = fdopen(socket, "r");
    char* text = nullptr;
    for (size_t capacity = 0; getline(&text, &capacity, input) > 0;)
    {
        std::istringstream line(text);
        commands.at(Read<std::string>(line))(line);
    }
    std::free(text);
}
} // namespace remora
